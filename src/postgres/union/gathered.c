/* ST_Union of an array and ST_UnaryUnion of a collection, for polygons that a query has gathered. */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/array.h"

#include "postgres/catalog.h"
#include "postgres/module.h"
#include "postgres/union/workspace.h"

/* PostGIS returns a lone polygon as it is. */
static bool has_several_polygons(const Geometry *geometry) {
    Parts parts = geometry_parts(geometry);
    Part first, second;
    return !geometry->has_empty_part && parts_next(&parts, &first) && parts_next(&parts, &second);
}

/* Returns NULL unless there are several, all of them polygons of one SRID. */
static struct varlena *dissolve_array(Workspace *workspace, ArrayType *array) {
    if (ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array)) < 2)
        return NULL;
    Canceller *canceller = workspace_canceller(workspace, Min(VARSIZE(array), WAITING_LIMIT) / sizeof(Xy));
    ArrayIterator elements = array_create_iterator(array, 0, NULL);
    int32 srid = 0, count = 0;
    Datum element;
    for (bool is_null; array_iterate(elements, &element, &is_null);) {
        CHECK_FOR_INTERRUPTS();
        Geometry geometry;
        if (is_null)
            continue;
        if (!open_value(&geometry, PG_DETOAST_DATUM_PACKED(element)) || !union_accepts(&geometry) ||
            (count++ > 0 && geometry.srid != srid) || !workspace_cancel(workspace, canceller, &geometry))
            return NULL;
        srid = geometry.srid;
    }
    return count > 1 ? workspace_dissolve(workspace, canceller, srid) : NULL;
}

static struct varlena *dissolve_collection(Workspace *workspace, const struct varlena *value) {
    Geometry geometry;
    if (!open_value(&geometry, value) || !union_accepts(&geometry) || !has_several_polygons(&geometry))
        return NULL;
    Canceller *canceller =
        workspace_canceller(workspace, Min(VARSIZE_ANY(value), WAITING_LIMIT) / sizeof(Xy));
    if (!workspace_cancel(workspace, canceller, &geometry))
        return NULL;
    return workspace_dissolve(workspace, canceller, geometry.srid);
}

static Datum dissolve(FunctionCallInfo fcinfo, UnionForm form) {
    if (unlikely(!fcinfo->flinfo->fn_extra)) /* a cached plan may be run by another role */
        catalog_check_execute(stock_function(form));
    Workspace *workspace = workspace_of(fcinfo);
    struct varlena *given = PG_GETARG_VARLENA_P(0);
    struct varlena *result = form == FORM_ARRAY ? dissolve_array(workspace, (ArrayType *)given)
                                                : dissolve_collection(workspace, given);
    result = result ? result : stock_union_gathered(&workspace->stock, form, given);
    fcinfo->isnull = result == NULL;
    PG_RETURN_POINTER(result);
}

SQL_FUNCTION(selion_union_array);
Datum selion_union_array(PG_FUNCTION_ARGS) {
    return dissolve(fcinfo, FORM_ARRAY);
}

SQL_FUNCTION(selion_unaryunion);
Datum selion_unaryunion(PG_FUNCTION_ARGS) {
    return dissolve(fcinfo, FORM_UNARY);
}
