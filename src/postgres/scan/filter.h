/* The join's predicates between a row's geometry and a constant, which is prepared once. */
#ifndef SELION_POSTGRES_SCAN_FILTER_H
#define SELION_POSTGRES_SCAN_FILTER_H

#include "nodes/primnodes.h"

/* Selion's function for such a call, or InvalidOid. */
Oid filter_replacement(const FuncExpr *call);

/* That function's arguments. */
List *filter_arguments(const FuncExpr *call);

#endif
