/* ST_Union of an array and ST_UnaryUnion of a collection, for polygons that a query has gathered. */
#include "postgres.h"

#include "utils/array.h"

#include "postgres/catalog.h"
#include "postgres/module.h"
#include "postgres/union/workspace.h"

/* Returns NIL unless there are several, all of them polygons of one SRID. */
static List *open_array(ArrayType *array) {
    ArrayIterator elements = array_create_iterator(array, 0, NULL);
    List *geometries = NIL;
    Datum element;
    for (bool is_null; array_iterate(elements, &element, &is_null);) {
        if (is_null)
            continue;
        Geometry *geometry = palloc(sizeof *geometry);
        geometries = lappend(geometries, geometry);
        if (!open_value(geometry, PG_DETOAST_DATUM_PACKED(element)) || !union_accepts(geometry) ||
            geometry->srid != ((Geometry *)linitial(geometries))->srid)
            return NIL;
    }
    return list_length(geometries) > 1 ? geometries : NIL;
}

/* PostGIS returns a lone polygon as it is. */
static List *open_collection(const struct varlena *value) {
    Geometry *geometry = palloc(sizeof *geometry);
    bool is_ours = open_value(geometry, value) && union_accepts(geometry) && !geometry->has_empty_part &&
                   count_polygons(geometry) > 1;
    return is_ours ? list_make1(geometry) : NIL;
}

static Datum dissolve(FunctionCallInfo fcinfo, UnionForm form) {
    if (unlikely(!fcinfo->flinfo->fn_extra)) /* a cached plan may be run by another role */
        catalog_check_execute(stock_function(form));
    Workspace *workspace = workspace_of(fcinfo);
    struct varlena *given = PG_GETARG_VARLENA_P(0);
    List *geometries = form == FORM_UNARY ? open_collection(given) : open_array((ArrayType *)given);
    List *values = list_make1(given);
    struct varlena *result = geometries ? workspace_union(workspace, form, geometries, values, false)
                                        : stock_union(&workspace->stock, form, values);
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
