#include "cli/feedback.h"

bool run_load(const Invocation *invocation, Error *error) {
    return conclude(selion_load(invocation->operands, invocation->operand_count, invocation->conninfo,
                                invocation->options, error),
                    error);
}
