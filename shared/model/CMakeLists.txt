farstack_library(USES shared/base)
