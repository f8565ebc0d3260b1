/* The union's last stage: from the canceller's edges to a serialized polygon or multipolygon. */
#ifndef SELION_GEOM_UNION_DISSOLVE_H
#define SELION_GEOM_UNION_DISSOLVE_H

#include "geom/union/cancel.h"

/* Working memory and the last result, kept from one union to the next. */
typedef struct Dissolver Dissolver;

/* Threads call `interrupted`, and the work stops once it returns true. */
Dissolver *dissolver_create(int threads, bool (*interrupted)(void));
void dissolver_free(Dissolver *dissolver);

/* The canceller keeps its meaning, and can take more polygons afterwards. */
bool dissolver_run(Dissolver *dissolver, Canceller *canceller, Error *error);

/* The result in PostGIS's form, less the length word. */
size_t dissolver_result_size(const Dissolver *dissolver);
void dissolver_write_result(const Dissolver *dissolver, int32_t srid, uint8_t *bytes);

#endif
