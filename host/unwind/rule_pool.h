/* Keeps one copy of each distinct rule: a program has a few hundred. A zeroed pool is empty. */
#pragma once

#include "host/arch/rule.h"
#include "shared/base/table.h"

struct rule_pool {
    struct table by_hash;
};

void rule_pool_deinit(struct rule_pool *pool);

/* Takes over the rule's row. The copy lives as long as the pool. */
const struct rule *rule_pool_keep(struct rule_pool *pool, const struct rule *rule);
