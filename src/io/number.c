#include "io/number.h"

#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A double holds every integer of so many digits, and each of these powers. */
enum { EXACT_DIGITS = 15, SHORT_DECIMALS = 7 };
static const double POWERS[] = {1,   1e1, 1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15};

/* The C library has this one built in, so it is neither allocated nor freed. */
static locale_t plain_locale(void) {
    return newlocale(LC_ALL_MASK, "C", NULL);
}

double number_read(const char *text, char **end) {
    const char *at = text + (*text == '-');
    uint64_t digits = 0;
    int count = 0, decimals = 0;
    for (; is_digit(*at); count++)
        digits = 10 * digits + (*at++ - '0');
    if (*at == '.')
        for (at++; is_digit(*at); decimals++)
            digits = 10 * digits + (*at++ - '0');
    if (!count || count + decimals > EXACT_DIGITS || (*at | 32) == 'e')
        return strtod_l(text, end, plain_locale());
    if (end)
        *end = (char *)at;
    const double magnitude = (double)digits / POWERS[decimals];
    return *text == '-' ? -magnitude : magnitude;
}

static char *write_decimal(char *out, bool negative, uint64_t digits, int decimals) {
    char backwards[NUMBER_TEXT_SIZE], *end = backwards + sizeof backwards, *start = end;
    for (int place = 0; digits || place <= decimals; place++, digits /= 10) {
        if (place == decimals && place)
            *--start = '.';
        *--start = (char)('0' + digits % 10);
    }
    if (negative)
        *--start = '-';
    return mempcpy(out, start, end - start);
}

char *integer_write(char text[NUMBER_TEXT_SIZE], int64_t integer) {
    return write_decimal(text, integer < 0, integer < 0 ? -(uint64_t)integer : (uint64_t)integer, 0);
}

char *number_write(char text[NUMBER_TEXT_SIZE], double number) {
    const double magnitude = fabs(number);
    if (magnitude < POWERS[EXACT_DIGITS - SHORT_DECIMALS]) {
        uint64_t digits = (uint64_t)llrint(magnitude * POWERS[SHORT_DECIMALS]);
        if ((double)digits / POWERS[SHORT_DECIMALS] == magnitude) {
            int decimals = SHORT_DECIMALS;
            for (; decimals && digits % 10 == 0; decimals--)
                digits /= 10;
            return write_decimal(text, signbit(number), digits, decimals);
        }
    }
    locale_t before = uselocale(plain_locale());
    int length = snprintf(text, NUMBER_TEXT_SIZE, "%.15g", number);
    if (number_read(text, NULL) != number)
        length = snprintf(text, NUMBER_TEXT_SIZE, "%.17g", number);
    uselocale(before);
    return text + length;
}
