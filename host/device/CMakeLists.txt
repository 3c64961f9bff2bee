farstack_library(USES host/capture shared/link shared/signals)
