#include <stdio.h>

int main(void) {
    return puts("selion " SELION_VERSION) < 0;
}
