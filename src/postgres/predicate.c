#include "postgres.h"

#include "access/transam.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "geom/sphere.h"
#include "postgres/predicate.h"

/* PostGIS's own index search turns metres into an angle with this radius and 1% to spare. */
#define RADIANS_PER_METRE (1.01 / 6371008.7714)

// clang-format off
#define PLANE(name, ...) {{EXTENSION_POSTGIS, name, {TYPE_GEOMETRY, TYPE_GEOMETRY}}, PREDICATE_PLANE, __VA_ARGS__}
#define SPHERE(name, ...) {{EXTENSION_POSTGIS, name, {TYPE_GEOGRAPHY, TYPE_GEOGRAPHY}}, PREDICATE_SPHERE, __VA_ARGS__}
// clang-format on

static Predicate predicates[] = {
    PLANE("st_intersects", RELATION_INTERSECTS),
    PLANE("st_contains", RELATION_CONTAINS),
    PLANE("st_within", RELATION_CONTAINS, true),
    PLANE("st_covers", RELATION_COVERS),
    PLANE("st_coveredby", RELATION_COVERS, true),
    PLANE("st_containsproperly", RELATION_CONTAINS_PROPERLY),
    PLANE("st_touches", RELATION_TOUCHES),
    PLANE("st_crosses", RELATION_CROSSES),
    PLANE("st_overlaps", RELATION_OVERLAPS),
    {{EXTENSION_POSTGIS, "st_dwithin", {TYPE_GEOMETRY, TYPE_GEOMETRY, FLOAT8OID}},
     PREDICATE_PLANE,
     RELATION_WITHIN_DISTANCE},
    {{EXTENSION_POSTGIS, "geometry_overlaps", {TYPE_GEOMETRY, TYPE_GEOMETRY}}, PREDICATE_BOXES},
    SPHERE("st_intersects", RELATION_INTERSECTS),
    SPHERE("st_covers", RELATION_COVERS),
    SPHERE("st_coveredby", RELATION_COVERS, true),
    {{EXTENSION_POSTGIS, "st_dwithin", {TYPE_GEOGRAPHY, TYPE_GEOGRAPHY, FLOAT8OID, BOOLOID}},
     PREDICATE_SPHERE,
     RELATION_WITHIN_DISTANCE},
};

/* The same functions under their old names, which begin with an underscore and use no index. */
static CatalogFunction old_spellings[lengthof(predicates)];

const Predicate *predicate_find(Oid function) {
    char *name = function >= FirstNormalObjectId ? get_func_name(function) : NULL;
    if (!name)
        return NULL;
    bool is_old = name[0] == '_';
    for (size_t i = 0; i < lengthof(predicates); i++) {
        if (strcmp(name + is_old, predicates[i].function.name) != 0)
            continue;
        if (is_old && !old_spellings[i].name) {
            old_spellings[i] = predicates[i].function;
            old_spellings[i].generation = 0;
            old_spellings[i].name = MemoryContextStrdup(TopMemoryContext, name);
        }
        if (catalog_function(is_old ? &old_spellings[i] : &predicates[i].function) == function)
            return &predicates[i];
    }
    return NULL;
}

static const Box everywhere = {-INFINITY, -INFINITY, INFINITY, INFINITY};

static bool round_box(Box exact, FloatBox *box) {
    *box = box_round_outward(exact.min_x <= exact.max_x && exact.min_y <= exact.max_y ? exact : everywhere);
    return true;
}

bool predicate_box_of_any(const Predicate *predicate, Operand *operand, double distance, FloatBox *box) {
    if (LIKELY(predicate->kind != PREDICATE_SPHERE && !predicate_has_distance(predicate)))
        return operand_box(operand, box) != BOX_NONE;
    /* A negative distance must reach PostGIS, which raises the error. */
    double reach = MAX(distance, 0);
    if (predicate->kind == PREDICATE_SPHERE) {
        Geometry geography;
        operand_read(operand, &geography);
        return !geometry_is_empty(&geography) &&
               round_box(sphere_box(&geography, reach * RADIANS_PER_METRE), box);
    }
    if (operand_box(operand, box) == BOX_NONE)
        return false;
    /* PostGIS measures to every edge, though a NaN makes its box forget the vertices before it. */
    const Outline *outline = operand_shape(operand)->outline;
    if (outline && !outline->is_finite)
        return round_box(everywhere, box);
    Box stored = {box->min_x, box->min_y, box->max_x, box->max_y};
    return round_box(box_within(stored, reach), box);
}

Verdict compare_boxes(const Operand *first, const Operand *second) {
    FloatBox first_box, second_box;
    if (operand_box(first, &first_box) != BOX_EXACT || operand_box(second, &second_box) != BOX_EXACT)
        return VERDICT_UNSURE;
    return BOXES_INTERSECT(first_box, second_box) ? VERDICT_YES : VERDICT_NO;
}

Tester *tester_create(Oid function) {
    Tester *tester = palloc(sizeof(Tester));
    *tester = (Tester){.predicate = predicate_find(function),
                       .function = function,
                       .use_spheroid = true,
                       .cache_limit = (size_t)work_mem * 1024,
                       .context = CurrentMemoryContext};
    if (!tester->predicate)
        elog(ERROR, "function %u is not a spatial predicate", function);
    return tester;
}
