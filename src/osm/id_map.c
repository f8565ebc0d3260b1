/* Building an IdMap. */
#include "osm/id_page.h"

#include <stdlib.h>

#include "osm/keyed_sort.h"

static const int64_t *first_ids(const IdMap *map) {
    return BUFFER_ITEMS(&map->first_ids, int64_t);
}

static bool sort_entries(IdAccess *access, int64_t *ids, IdValue *values, size_t *count) {
    bool ascending = true;
    for (size_t i = 1; i < *count; i++)
        ascending &= ids[i - 1] < ids[i];
    if (ascending)
        return true;
    Keyed *entries = buffer_reset(&access->sorted, 2 * *count * sizeof *entries);
    if (!entries)
        return false;
    const uint64_t sign = (uint64_t)1 << 63;
    for (size_t i = 0; i < *count; i++)
        entries[i] = (Keyed){(uint64_t)ids[i] ^ sign, values[i].record};
    keyed_sort(entries, *count, entries + *count);
    size_t kept = 0;
    for (size_t i = 0; i < *count; i++)
        if (!i || entries[i].key != entries[i - 1].key) {
            ids[kept] = (int64_t)(entries[i].key ^ sign);
            values[kept++].record = entries[i].value;
        }
    *count = kept;
    return true;
}

static size_t count_fitting(const int64_t *ids, size_t count) {
    count = MIN(count, ID_PAGE_ENTRIES);
    if ((uint64_t)ids[count - 1] - (uint64_t)ids[0] < NO_OFFSET)
        return count;
    for (count = 1; (uint64_t)ids[count] - (uint64_t)ids[0] < NO_OFFSET;)
        count++;
    return count;
}

static size_t groups_for(size_t entries) {
    return (entries + FAN_OUT - 1) / FAN_OUT;
}

static void write_page(uint8_t *page, const int64_t *ids, const IdValue *values, size_t count) {
    int32_t *first_offsets = (int32_t *)page;
    IdGroup *group = (IdGroup *)(page + id_page_size(0));
    const uint32_t base = (uint32_t)ids[0];
    for (size_t i = 0; i < FAN_OUT; i++)
        first_offsets[i] = i * FAN_OUT < count ? (int32_t)((uint32_t)ids[i * FAN_OUT] - base) : NO_OFFSET;
    for (; count >= FAN_OUT; count -= FAN_OUT, ids += FAN_OUT, values += FAN_OUT, group++) {
        for (size_t i = 0; i < FAN_OUT; i++)
            group->offsets[i] = (int32_t)((uint32_t)ids[i] - base);
        memcpy(group->values, values, sizeof group->values);
    }
    for (size_t i = 0; count && i < FAN_OUT; i++) {
        group->offsets[i] = i < count ? (int32_t)((uint32_t)ids[i] - base) : NO_OFFSET;
        group->values[i].record = i < count ? values[i].record : 0;
    }
}

static bool note_first_id(IdMap *map, int64_t id) {
    const size_t page = id_map_page_count(map);
    return !page || id > map->last_id || buffer_append(&map->run_starts, &page, sizeof page);
}

bool id_map_add(IdMap *map, IdAccess *access, int64_t *ids, IdValue *values, size_t count, StoreShare share,
                Error *error) {
    if (!count)
        return true;
    if (!sort_entries(access, ids, values, &count) || !note_first_id(map, ids[0]))
        return fail_memory(error);
    size_t size = 0;
    for (size_t at = 0, fitting; at < count; at += fitting) {
        fitting = count_fitting(ids + at, count - at);
        size += id_page_size(groups_for(fitting));
    }
    uint8_t *resident = store_allocate(access->store, size, share);
    uint8_t *pages = resident ? resident : buffer_reset(&access->pages, size);
    if (!pages)
        return fail_memory(error);

    const size_t first_page = id_map_page_count(map);
    for (size_t at = 0, offset = 0, fitting; at < count; at += fitting) {
        fitting = count_fitting(ids + at, count - at);
        const StoreRef ref = offset + groups_for(fitting);
        if (!buffer_append(&map->first_ids, ids + at, sizeof *ids) ||
            !buffer_append(&map->pages, &ref, sizeof ref))
            return fail_memory(error);
        write_page(pages + offset, ids + at, values + at, fitting);
        offset += id_page_size(groups_for(fitting));
    }
    StoreRef start = (uintptr_t)resident;
    if (!resident && !store_put(access->store, pages, size, share, &start, error))
        return false;
    for (size_t page = first_page; page < id_map_page_count(map); page++)
        BUFFER_ITEMS(&map->pages, StoreRef)[page] += start;
    map->last_id = ids[count - 1];
    return true;
}

bool id_map_append(IdMap *map, const IdMap *more, Error *error) {
    if (!id_map_page_count(more))
        return true;
    bool ok = note_first_id(map, first_ids(more)[0]);
    for (size_t i = 0; ok && i < BUFFER_COUNT(&more->run_starts, size_t); i++) {
        const size_t page = id_map_page_count(map) + BUFFER_ITEMS(&more->run_starts, size_t)[i];
        ok = buffer_append(&map->run_starts, &page, sizeof page);
    }
    map->last_id = more->last_id;
    return (ok && buffer_append(&map->first_ids, more->first_ids.data, more->first_ids.size) &&
            buffer_append(&map->pages, more->pages.data, more->pages.size)) ||
           fail_memory(error);
}

bool id_map_read_page(const IdMap *map, IdAccess *access, size_t number, int64_t *ids, IdValue *values,
                      size_t *count, Error *error) {
    const StoreRef ref = BUFFER_ITEMS(&map->pages, StoreRef)[number];
    const IdPage *page = id_page_load(access, ref, error);
    *count = 0;
    for (size_t i = 0; page && i < id_page_groups(ref) * FAN_OUT; i++) {
        const IdGroup *group = &page->groups[i / FAN_OUT];
        if (group->offsets[i % FAN_OUT] == NO_OFFSET)
            break;
        ids[*count] = first_ids(map)[number] + group->offsets[i % FAN_OUT];
        values[(*count)++] = group->values[i % FAN_OUT];
    }
    return page;
}

/* Merging runs */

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

static bool take_lowest(Merge *merge, Error *error) {
    RunCursor *cursor = merge->heap;
    const StoreRef ref = BUFFER_ITEMS(&merge->runs->pages, StoreRef)[cursor->page];
    const IdPage *page = id_page_load(merge->access, ref, error);
    if (!page)
        return false;
    if (!merge->count || merge->ids[merge->count - 1] != cursor->id) {
        if (merge->count == COUNT_OF(merge->ids) && !flush_merged(merge, error))
            return false;
        merge->ids[merge->count] = cursor->id;
        merge->values[merge->count++] = page->groups[cursor->entry / FAN_OUT].values[cursor->entry % FAN_OUT];
    }
    const size_t next = ++cursor->entry;
    const int32_t offset = next < id_page_groups(ref) * FAN_OUT
                               ? page->groups[next / FAN_OUT].offsets[next % FAN_OUT]
                               : NO_OFFSET;
    if (offset != NO_OFFSET)
        cursor->id = first_ids(merge->runs)[cursor->page] + offset;
    else if (cursor->page + 1 < cursor->end_page)
        *cursor =
            (RunCursor){first_ids(merge->runs)[cursor->page + 1], cursor->page + 1, cursor->end_page, 0};
    else
        *cursor = merge->heap[--merge->heap_size];
    sift_down(merge, 0);
    return true;
}

static bool merge_runs_of(IdMap *map, IdAccess *access, StoreShare share, Error *error) {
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
        merge.heap[run] =
            (RunCursor){first_ids(map)[page], page, run + 1 < runs ? starts[run] : id_map_page_count(map), 0};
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

static bool fill_buckets(IdMap *map) {
    const size_t pages = id_map_page_count(map);
    int64_t *padding = buffer_reserve(&map->first_ids, ID_LINE * sizeof *padding);
    if (!padding)
        return false;
    for (size_t i = 0; i < ID_LINE; i++)
        padding[i] = INT64_MAX;
    const uint64_t lowest = (uint64_t)first_ids(map)[0], range = (uint64_t)map->last_id - lowest;
    while (range >> map->bucket_shift > pages / 2 + 1)
        map->bucket_shift++;
    const size_t count = (range >> map->bucket_shift) + 1;
    uint32_t *buckets = buffer_reset(&map->buckets, (count + 1) * sizeof *buckets);
    if (!buckets)
        return false;
    for (size_t bucket = 0, page = 0; bucket < count; bucket++) {
        while (page + 1 < pages && (uint64_t)first_ids(map)[page + 1] - lowest <= (uint64_t)bucket
                                                                                      << map->bucket_shift)
            page++;
        buckets[bucket] = (uint32_t)page;
    }
    buckets[count] = (uint32_t)(pages - 1);
    return true;
}

bool id_map_finish(IdMap *map, IdAccess *access, StoreShare share, Error *error) {
    if (map->run_starts.size && !merge_runs_of(map, access, share, error))
        return false;
    return !id_map_page_count(map) || fill_buckets(map) || fail_memory(error);
}

void id_map_free(IdMap *map) {
    buffer_free(&map->first_ids);
    buffer_free(&map->pages);
    buffer_free(&map->run_starts);
    buffer_free(&map->buckets);
    *map = (IdMap){0};
}

void id_access_free(IdAccess *access) {
    buffer_free(&access->cache);
    buffer_free(&access->cached_refs);
    buffer_free(&access->pages);
    buffer_free(&access->sorted);
}
