//! Getting the library out of the jar, in unfriendly places.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use pyrite_e2e::{Launch, Receiver, Scratch, default_jvm, library};

fn app(server: &Receiver, tmp: &Scratch) -> Launch {
    super::profiled(&default_jvm(), "Budget", server, tmp).flag("-Duser.name=jo/e").args(["cpu", "1"])
}

fn entries(folder: impl AsRef<Path>) -> Vec<PathBuf> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect()
}

#[test]
fn jvms_that_start_together_share_one_private_copy_and_mend_it() {
    let (server, tmp) = (Receiver::start(), Scratch::new());
    let apps: Vec<_> = (0..4).map(|_| app(&server, &tmp).spawn()).collect();
    for output in apps.into_iter().map(|app| app.finish()) {
        assert!(output.assert_success().stderr.contains("Profiling started"), "{output}");
    }
    let folder = tmp.file("jo_e-pyroscope");
    assert_eq!(fs::metadata(&folder).unwrap().mode() & 0o777, 0o700);
    let [copy] = &entries(&folder)[..] else { panic!("{:?}", entries(&folder)) };

    let inode = fs::metadata(copy).unwrap().ino();
    app(&server, &tmp).succeed();
    assert_eq!(fs::metadata(copy).unwrap().ino(), inode);

    fs::write(copy, &fs::read(copy).unwrap()[..5000]).unwrap();
    assert!(app(&server, &tmp).succeed().stderr.contains("Profiling started"));
    assert!(fs::read(copy).unwrap() == fs::read(library()).unwrap());
}

#[test]
fn a_folder_that_others_control_is_not_used() {
    let traps: [fn(&Path, &Path); 2] = [
        |bait, folder| symlink(bait, folder).unwrap(),
        |bait, folder| {
            fs::rename(bait, folder).and(fs::set_permissions(folder, Permissions::from_mode(0o777))).unwrap()
        },
    ];
    for trap in traps {
        let (server, tmp) = (Receiver::start(), Scratch::new());
        let (bait, folder) = (tmp.path().join("bait"), tmp.path().join("jo_e-pyroscope"));
        fs::create_dir(&bait).unwrap();
        trap(&bait, &folder);
        let before = entries(tmp.path());
        let output = app(&server, &tmp).succeed();
        assert!(
            output.stderr.contains("so it was not used") && output.stderr.contains("Profiling started"),
            "{output}"
        );
        assert_eq!((entries(&folder), entries(tmp.path())), (Vec::new(), before));
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_foreign_noexec_or_read_only_folder_gives_way_to_another() {
    for (setup, message) in [
        ("mount -t tmpfs -o noexec none $0", "it is mounted noexec"),
        ("mount -t tmpfs -o ro none $0", "Read-only file system"),
        ("mkdir $0/jo_e-pyroscope && chown 4242 $0/jo_e-pyroscope", "so it was not used"),
    ] {
        let (server, tmp) = (Receiver::start(), Scratch::new());
        let wrapper =
            crate::sandbox::in_namespaces(&["--mount"], &format!("{setup} && exec \"$@\""), tmp.path());
        let output = app(&server, &tmp).wrapped_in(wrapper).succeed();
        assert!(output.stderr.contains(message) && output.stderr.contains("Profiling started"), "{output}");
    }
}
