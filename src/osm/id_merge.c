/* Merging the ascending runs of an IdMap into one. */
#include <stdlib.h>

#include "osm/id_page.h"

typedef struct {
    int64_t id; /* of the entry that it is at */
    size_t page, end_page;
    size_t entry;
} RunCursor;

typedef struct {
    const IdMap *runs;
    IdAccess *access;
    StoreShare share;
    RunCursor *heap;
    size_t heap_size;
    IdMap merged;
    size_t count;
    int64_t ids[4 * ID_PAGE_ENTRIES];
    IdValue values[4 * ID_PAGE_ENTRIES];
} Merge;

static bool comes_before(const RunCursor *a, const RunCursor *b) {
    return a->id < b->id || (a->id == b->id && a->page < b->page);
}

static void sift_down(Merge *merge, size_t at) {
    const RunCursor cursor = merge->heap[at];
    for (size_t child; (child = 2 * at + 1) < merge->heap_size; at = child) {
        child += child + 1 < merge->heap_size && comes_before(&merge->heap[child + 1], &merge->heap[child]);
        if (!comes_before(&merge->heap[child], &cursor))
            break;
        merge->heap[at] = merge->heap[child];
    }
    merge->heap[at] = cursor;
}

static bool flush_merged(Merge *merge, Error *error) {
    const size_t count = merge->count;
    merge->count = 0;
    return id_map_add(&merge->merged, merge->access, merge->ids, merge->values, count, merge->share, error);
}

/* Takes from the lowest run until its page ends or another run is as low. */
static bool take_lowest(Merge *merge, Error *error) {
    RunCursor *cursor = merge->heap;
    const StoreRef ref = BUFFER_ITEMS(&merge->runs->pages, StoreRef)[cursor->page];
    const IdPage *page = id_page_load(merge->access, ref, error);
    if (!page)
        return false;
    int64_t rival = INT64_MAX;
    for (size_t child = 1; child <= 2 && child < merge->heap_size; child++)
        rival = MIN(rival, merge->heap[child].id);
    const int64_t first_id = id_map_first_ids(merge->runs)[cursor->page];
    int32_t offset;
    do {
        const size_t entry = cursor->entry++, next = cursor->entry;
        if (!merge->count || merge->ids[merge->count - 1] != cursor->id) {
            if (merge->count == COUNT_OF(merge->ids) && !flush_merged(merge, error))
                return false;
            merge->ids[merge->count] = cursor->id;
            merge->values[merge->count++] = page->groups[entry / FAN_OUT].values[entry % FAN_OUT];
        }
        offset = next < id_page_groups(ref) * FAN_OUT ? page->groups[next / FAN_OUT].offsets[next % FAN_OUT]
                                                      : NO_OFFSET;
    } while (offset != NO_OFFSET && (cursor->id = first_id + offset) < rival);
    if (offset == NO_OFFSET)
        *cursor = cursor->page + 1 < cursor->end_page
                      ? (RunCursor){id_map_first_ids(merge->runs)[cursor->page + 1], cursor->page + 1,
                                    cursor->end_page, 0}
                      : merge->heap[--merge->heap_size];
    sift_down(merge, 0);
    return true;
}

bool id_map_merge_runs(IdMap *map, IdAccess *access, StoreShare share, Error *error) {
    const size_t *starts = BUFFER_ITEMS(&map->run_starts, size_t),
                 runs = BUFFER_COUNT(&map->run_starts, size_t) + 1;
    Merge merge = {.runs = map,
                   .access = access,
                   .share = share,
                   .heap = malloc(runs * sizeof(RunCursor)),
                   .heap_size = runs};
    if (!merge.heap)
        return fail_memory(error);
    for (size_t run = runs; run--;) {
        const size_t page = run ? starts[run - 1] : 0;
        merge.heap[run] = (RunCursor){id_map_first_ids(map)[page], page,
                                      run + 1 < runs ? starts[run] : id_map_page_count(map), 0};
        sift_down(&merge, run);
    }
    bool ok = true;
    while (ok && merge.heap_size)
        ok = take_lowest(&merge, error);
    ok = ok && flush_merged(&merge, error);
    free(merge.heap);
    id_map_free(map);
    *map = merge.merged;
    return ok;
}
