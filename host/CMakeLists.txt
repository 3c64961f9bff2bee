farstack_dependency(z HEADER zlib.h LIBRARY z PACKAGE zlib1g-dev)

farstack_add_folders()
