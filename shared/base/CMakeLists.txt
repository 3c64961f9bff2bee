farstack_library(LINKS Threads::Threads)
