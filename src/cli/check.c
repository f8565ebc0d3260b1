#include "cli/feedback.h"

bool run_check(const Invocation *invocation, Error *error) {
    return fail(error, ENOTSUP, "%s: this build has no reader", invocation->operands[0]);
}
