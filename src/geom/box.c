#include "geom/box.h"

#include <float.h>
#include <string.h>

static float float_below(double value) {
    if (UNLIKELY(fabs(value) >= FLT_MAX))
        return value > 0 ? FLT_MAX : -FLT_MAX;
    float nearest = (float)value;
    /* Steps through the bit patterns: nextafterf is a slow call, and the branch is a coin toss. */
    int32_t bits;
    memcpy(&bits, &nearest, sizeof bits);
    bits += (nearest > value) * (bits < 0 ? 1 : -1);
    memcpy(&nearest, &bits, sizeof bits);
    return nearest;
}

FloatBox box_round_outward(Box box) {
    return (FloatBox){float_below(box.min_x), float_below(box.min_y), -float_below(-box.max_x),
                      -float_below(-box.max_y)};
}
