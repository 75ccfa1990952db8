"""One pass under any rule."""
