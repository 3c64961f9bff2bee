#include "host/device/local_agent.h"

#include "host/device/agent_install.h"

char *local_agent_path(void)
{
    AUTO_FREE char *beside = agent_path_beside("farstack-agent");
    return access(beside, X_OK) ? must_strdup("farstack-agent") : TAKE(beside);
}

struct error *local_agent_explain(struct transport *transport __attribute__((unused)),
                                  struct error *error)
{
    return error_remedy(error, "check that `farstack-agent --version` runs");
}
