/** Calls through a vtable and an itable that the compilers cannot see through, on threads with three names. */
public class Dispatch {
    interface Shape {
        int corners();
    }

    abstract static class Polygon implements Shape {
        abstract int sides();

        @Override
        public int corners() {
            return 0;
        }
    }

    static final class Triangle extends Polygon {
        @Override
        int sides() {
            return 3;
        }

        @Override
        public int corners() {
            return 3;
        }
    }

    static final class Square extends Polygon {
        @Override
        int sides() {
            return 4;
        }

        @Override
        public int corners() {
            return 4;
        }
    }

    static final class Pentagon extends Polygon {
        @Override
        int sides() {
            return 5;
        }
    }

    static final Polygon[] POLYGONS = new Polygon[3000];
    static volatile Object garbage;

    public static void main(String[] args) throws Exception {
        for (int i = 0; i < POLYGONS.length; i++) {
            POLYGONS[i] = i % 3 == 0 ? new Triangle() : i % 3 == 1 ? new Square() : new Pentagon();
        }
        for (String name : new String[] {"pool-1", "pool-2", "timer"}) {
            Thread thread = new Thread(() -> {
                while (true) {
                    count();
                    garbage = new byte[200_000];
                    java.util.concurrent.locks.LockSupport.parkNanos(100_000);
                }
            }, name);
            thread.setDaemon(true);
            thread.start();
        }
        Work.repeat(args[0], Dispatch::count);
    }

    static void count() {
        int sum = 0;
        for (Shape shape : POLYGONS) {
            sum += shape.corners() + ((Polygon) shape).sides();
        }
        Work.sink += sum;
    }
}
