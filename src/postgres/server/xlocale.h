/* Servers built against an old glibc, as conda's are, include this header. It has since become part of
 * locale.h. */
#include <locale.h>
