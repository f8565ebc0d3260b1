/* Decides who computes a state's result: Selion, PostGIS, or first one and then the other. */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "geom/union/point_set.h"
#include "postgres/union/members.h"
#include "postgres/union/mixed.h"
#include "postgres/union/state.h"

static UnionForm form_of(const UnionState *state) {
    return state->is_pairwise ? FORM_MEMUNION : FORM_UNION;
}

static List *values_of(const UnionState *state) {
    List *values = NIL;
    for (Row *row = state->first; row; row = row->next)
        values = lappend(values, &row->value);
    return values;
}

static int compare_values(const ListCell *left, const ListCell *right) {
    const struct varlena *a = lfirst(left), *b = lfirst(right);
    return memcmp(a, b, Min(VARSIZE(a), VARSIZE(b)));
}

/* Sorting makes the result independent of the rows' order. */
static struct varlena *dissolve_values(const UnionState *state, Workspace *workspace, List *polygons) {
    list_sort(polygons, compare_values);
    Geometry *geometries = palloc(list_length(polygons) * sizeof *geometries);
    ListCell *cell;
    foreach (cell, polygons) {
        *geometries = reopen_value(lfirst(cell));
        lfirst(cell) = geometries++;
    }
    return workspace_union(workspace, form_of(state), polygons, values_of(state), state->is_continued);
}

/* PostGIS returns a lone polygon as it is, valid or not. Returns NULL for anything else. */
static struct varlena *lone_polygon(const struct varlena *value) {
    const Geometry geometry = reopen_value(value);
    Parts parts = geometry_parts(&geometry);
    Part polygon;
    if (!geometry.has_box || count_polygons(&geometry) > 1 || !members_are_well_formed(&geometry) ||
        !parts_next(&parts, &polygon))
        return NULL;
    const uint8 *shape = part_shape(polygon);
    size_t header_size = geometry.shape - (const uint8 *)VARDATA(value);
    struct varlena *result = union_new_value(header_size + (geometry.end - shape));
    memcpy(mempcpy(VARDATA(result), VARDATA(value), header_size), shape, geometry.end - shape);
    return result;
}

/* An empty row's other SRID is an error to ST_MemUnion, and to ST_Union a replacement for an unknown one. */
static bool needs_postgis(const UnionState *state, const Row *row) {
    Geometry geometry;
    return row->kind == ROW_OTHER || (row->kind == ROW_EMPTY && (state->is_pairwise || state->srid == 0) &&
                                      open_value(&geometry, &row->value) && geometry.srid != state->srid);
}

static struct varlena *finish_waiting(const UnionState *state, Workspace *workspace) {
    List *polygons = NIL;
    bool has_others = false;
    for (Row *row = state->first; row && !has_others; row = row->next) {
        has_others = needs_postgis(state, row);
        if (row->kind == ROW_POLYGONS)
            polygons = lappend(polygons, &row->value);
    }
    if (has_others || list_length(polygons) < (state->is_pairwise ? 2 : 1))
        return stock_union(&workspace->stock, form_of(state), values_of(state));
    /* Whether more rows lie apart depends on their order. */
    struct varlena *unseen = list_length(polygons) == 1 ? lone_polygon(linitial(polygons))
                             : list_length(polygons) == 2 && state->is_pairwise
                                 ? members_join_apart(linitial(polygons), lsecond(polygons), true)
                                 : NULL;
    return unseen ? unseen : dissolve_values(state, workspace, polygons);
}

/* As ST_MemUnion combines partial results, which spares it overlaying the growing result for each row. */
static struct varlena *try_in_rounds(Stock *stock, List *values) {
    while (list_length(values) > 1) {
        List *halved = NIL;
        for (int i = 0; i < list_length(values); i += 2) {
            CHECK_FOR_INTERRUPTS();
            struct varlena *value = list_nth(values, i);
            if (i + 1 < list_length(values) &&
                !(value = stock_try_union(stock, FORM_MEMUNION, list_make2(value, list_nth(values, i + 1)))))
                return NULL;
            halved = lappend(halved, value);
        }
        values = halved;
    }
    return linitial(values);
}

/* With the collapsed rows, returns NULL if PostGIS spoils the area. */
static struct varlena *add_rows_to_area(const UnionState *state, Workspace *workspace, struct varlena *area,
                                        bool with_collapsed) {
    List *values = NIL, *aside = NIL;
    for (Row *row = state->first; row; row = row->next)
        if (with_collapsed || row->kind != ROW_COLLAPSED)
            values = lappend(values, &row->value);
    struct varlena *near = mixed_set_aside(area, values, &aside);
    struct varlena *result = with_collapsed
                                 ? try_in_rounds(&workspace->stock, lappend(values, near))
                                 : stock_union(&workspace->stock, form_of(state), lcons(near, values));
    if (with_collapsed && !union_keeps_area(result, near))
        return NULL;
    return result && aside ? mixed_put_back(result, aside) : result;
}

static struct varlena *finish_cancelled(const UnionState *state, Workspace *workspace) {
    struct varlena *area = workspace_dissolve(workspace, state_canceller(state), state->srid);
    bool has_others = false, has_collapsed = false;
    for (const Row *row = state->first; row; row = row->next) {
        has_others |= needs_postgis(state, row);
        has_collapsed |= row->kind == ROW_COLLAPSED;
    }
    struct varlena *result = has_collapsed ? add_rows_to_area(state, workspace, area, true) : NULL;
    return result ? result : has_others ? add_rows_to_area(state, workspace, area, false) : area;
}

static bool is_plain_points(const UnionState *state, const Row *row, Geometry *geometry) {
    return row->kind == ROW_OTHER && open_value(geometry, &row->value) &&
           geometry_is_only(geometry, POINT_TYPES) && !geometry->has_empty_part &&
           geometry_stride(geometry) == 2 && geometry->srid == state->srid;
}

/* Returns NULL unless every row is a plain point or multipoint. */
static struct varlena *finish_points(const UnionState *state) {
    size_t count = 0;
    Geometry geometry;
    for (const Row *row = state->first; row; row = row->next) {
        if (!is_plain_points(state, row, &geometry))
            return NULL;
        count += geometry.vertex_count;
    }
    if (count == 0 || !AllocSizeIsValid(VARHDRSZ + point_set_size(count)))
        return NULL;
    Xy *points = MemoryContextAllocHuge(CurrentMemoryContext, 2 * count * sizeof(Xy)), *next = points;
    for (const Row *row = state->first; row; row = row->next) {
        geometry = reopen_value(&row->value);
        Part part;
        for (Parts parts = geometry_parts(&geometry); parts_next(&parts, &part);)
            if (!point_set_accepts(*next++ = (Xy){part.ordinates[0], part.ordinates[1]}))
                return NULL;
    }
    CHECK_FOR_INTERRUPTS();
    union_require(point_set_sort(points, &count, next) ? next : NULL);
    struct varlena *result = union_new_value(point_set_size(count));
    point_set_write(next, count, state->srid, (uint8 *)VARDATA(result));
    return result;
}

struct varlena *state_finish(UnionState *state, Workspace *workspace) {
    if (state->edgework)
        return finish_cancelled(state, workspace);
    struct varlena *points = state->is_pairwise ? NULL : finish_points(state);
    return points ? points : finish_waiting(state, workspace);
}
