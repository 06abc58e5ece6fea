//! Reads a `ConcurrentHashMap`'s key set by its fields. That runs no Java code, makes no garbage, and lets a sample
//! of a large set cost no more than a small set does.

use super::jni::{IntField, Jni, Local, Object, ObjectArray, ObjectField};

pub struct ConcurrentSets {
    map: ObjectField,
    table: ObjectField,
    hash: IntField,
    key: ObjectField,
    next: ObjectField,
    /// Of a bin that has become a tree, and of one that has moved to a larger table.
    first: ObjectField,
    next_table: ObjectField,
}

impl ConcurrentSets {
    pub fn new(jni: Jni) -> Option<Self> {
        let (map, node) =
            (c"java/util/concurrent/ConcurrentHashMap", c"java/util/concurrent/ConcurrentHashMap$Node");
        let (link, table) = (
            c"Ljava/util/concurrent/ConcurrentHashMap$Node;",
            c"[Ljava/util/concurrent/ConcurrentHashMap$Node;",
        );
        let field = |class, name, kind| ObjectField::find(jni, class, name, kind);
        Some(Self {
            map: field(
                c"java/util/concurrent/ConcurrentHashMap$CollectionView",
                c"map",
                c"Ljava/util/concurrent/ConcurrentHashMap;",
            )?,
            table: field(map, c"table", table)?,
            hash: IntField::find(jni, &*jni.class(node)?, c"hash")?,
            key: field(node, c"key", c"Ljava/lang/Object;")?,
            next: field(node, c"next", link)?,
            first: field(
                c"java/util/concurrent/ConcurrentHashMap$TreeBin",
                c"first",
                c"Ljava/util/concurrent/ConcurrentHashMap$TreeNode;",
            )?,
            next_table: field(c"java/util/concurrent/ConcurrentHashMap$ForwardingNode", c"nextTable", table)?,
        })
    }

    /// `None` for a set that has never held anything.
    pub fn bins<'a>(&self, jni: Jni<'a>, set: &Object) -> Option<ObjectArray<'a>> {
        ObjectArray::new(jni, self.table.get(jni, &*self.map.get(jni, set)?)?)
    }

    pub fn visit_bin<'a>(
        &self,
        jni: Jni<'a>,
        bins: &ObjectArray<'a>,
        index: usize,
        visit: &mut dyn FnMut(Local<'a>),
    ) {
        let mut node = bins.get(index);
        if let Some(special) = node.take_if(|head| self.hash.get(jni, head) < Some(0)) {
            if let Some(larger) =
                self.next_table.get(jni, &special).and_then(|table| ObjectArray::new(jni, table))
            {
                [index, index + bins.length]
                    .into_iter()
                    .for_each(|index| self.visit_bin(jni, &larger, index, visit));
            }
            node = self.first.get(jni, &special);
        }
        while let Some(present) = node {
            self.key.get(jni, &present).into_iter().for_each(&mut *visit);
            node = self.next.get(jni, &present);
        }
    }

    pub fn visit_all<'a>(&self, jni: Jni<'a>, set: &Object, visit: &mut dyn FnMut(Local<'a>)) {
        if let Some(bins) = self.bins(jni, set) {
            (0..bins.length).for_each(|index| self.visit_bin(jni, &bins, index, visit));
        }
    }
}
