farstack_library(
  USES shared/wire
  LINKS dep::uv dep::mbedtls dep::mbedx509 dep::mbedcrypto ${CMAKE_DL_LIBS})
