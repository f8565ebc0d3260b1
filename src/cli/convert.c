#include "cli/feedback.h"

bool run_convert(const Invocation *invocation, Error *error) {
    return conclude(
        selion_convert(invocation->operands[0], invocation->operands[1], invocation->options, error), error);
}
