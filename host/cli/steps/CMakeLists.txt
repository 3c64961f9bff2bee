farstack_library(USES host/cli/options host/export host/session)
