#include "selion.h"

const char *selion_problem_name(selion_problem problem) {
    static const char *const names[SELION_PROBLEM_COUNT] = {
        "short_way",      "missing_nodes",    "missing_member", "open_ring",
        "empty_relation", "suppressed_outer", "invalid_text"};
    return names[problem];
}
