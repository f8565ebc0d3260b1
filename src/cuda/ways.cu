/* Resolves ways, and makes lines, areas and the members of relations from them. */
#include "cuda/packed.h"
#include "cuda/stages.h"

namespace gpu {
namespace {

DEVICE bool is_line(const Profile *profile, const Ways &ways, uint32_t way) {
    return !ways.are_areas[way] && way_earns_line(profile, ways.elements.tags[way]);
}

DEVICE bool is_polygon(const Profile *profile, const Ways &ways, uint32_t way) {
    return ways.are_areas[way] && area_earns_polygon(profile, ways.elements.tags[way]);
}

/* Locations that the way itself stores come before those of its nodes. */
DEVICE bool take_stored_locations(ByteRange latitudes, ByteRange longitudes, const Grid &grid,
                                  Location *locations, uint32_t count) {
    uint64_t latitude = 0, longitude = 0, north, east;
    for (uint32_t i = 0; i < count; i++) {
        if (!wire_varint(&latitudes, &north) || !wire_varint(&longitudes, &east))
            return false;
        const Location location =
            grid_location(&grid, longitude += unzigzag(east), latitude += unzigzag(north));
        if (location_is_present(location))
            locations[i] = location;
    }
    return !bytes_left(latitudes) && !bytes_left(longitudes);
}

/* Returns for each way whether its tags make an area. */
bool *drop_unwanted(Work &work, const Elements elements, uint32_t count, const WayRequest request) {
    const Profile *profile = work.profile;
    bool *have_area_tags = work.take<bool>(count);
    for_each(work, count, [=] DEVICE(uint32_t way) {
        const Tags tags = elements.tags[way];
        have_area_tags[way] = tags_make_area(profile, tags);
        if (!(request.lines && way_earns_line(profile, tags)) && !(request.areas && have_area_tags[way]) &&
            !request.members.has(elements.ids[way]))
            elements.field(WAY_NODES)[way] = elements.field(WAY_LATITUDES)[way] = {};
    });
    return have_area_tags;
}

/* `judge` gives a way's problem, or else whether it is taken. */
enum Verdict : uint8_t { LEFT_OUT = SELION_PROBLEM_COUNT, TAKEN };

template <class Judge> Features make_features(Work &work, const Ways ways, Judge judge) {
    uint8_t *problems = work.take<uint8_t>(ways.references.count);
    const Selection taken = select(work, ways.references.count, [=] DEVICE(uint32_t way) {
        const int verdict = judge(way);
        const uint32_t count = ways.vertex_counts[way];
        problems[way] = verdict == LEFT_OUT ? 0
                        : verdict != TAKEN  ? 1 << verdict
                        : !count            ? 1 << SELION_SHORT_WAY
                                            : (count < ways.references.size(way)) << SELION_MISSING_NODES;
        return verdict == TAKEN && count;
    });
    Part *parts = work.take<Part>(taken.count);
    for_each(work, taken.count, [=] DEVICE(uint32_t i) {
        const uint32_t way = taken.items[i];
        parts[i] = {ways.vertices + ways.references.starts[way], ways.vertex_counts[way],
                    ways.are_areas[way] ? PATH_SHELL : PATH_LINE};
    });
    return {ELEMENT_WAY,
            ways.elements.ids,
            ways.elements.tags,
            problems,
            {taken.before, ways.references.count, taken.count},
            parts};
}

/* A record is a MemberWay, its vertices, its strings and their bytes. With `record` null it only measures. */
DEVICE size_t write_member(const Profile *profile, const Ways &ways, uint32_t way, MemberWay *record) {
    const Tags tags = ways.elements.tags[way];
    const uint32_t count = ways.vertex_counts[way];
    const uint32_t tag_count = ways.are_areas[way] && has_kept_tag(profile, tags) ? tags.count : 0;
    const size_t strings_at = sizeof *record + count * sizeof(Location);
    uint8_t *out = reinterpret_cast<uint8_t *>(record);
    if (record) {
        Location *vertices = reinterpret_cast<Location *>(record + 1);
        *record = {
            vertices, reinterpret_cast<String *>(out + strings_at), count, tag_count, ways.are_areas[way],
            false};
        for (uint32_t i = 0; i < count; i++)
            vertices[i] = ways.vertices[ways.references.starts[way] + i];
    }
    size_t size = strings_at + 2 * size_t{tag_count} * sizeof(String);
    for (uint32_t i = 0; i < 2 * tag_count; i++) {
        const String string = tags.strings[tags.pairs[i]];
        if (record) {
            record->strings[i] = string;
            record->strings[i].data = out + size;
        }
        size = write_bytes(out, size, string.data, string.size);
    }
    return size;
}

} // namespace

Ways read_ways(Work &work, const Slice &whole, const WayRequest &request) {
    const Slice slice = whole;
    const Elements elements = read_elements(work, slice, ELEMENT_WAY);
    bool *are_areas = drop_unwanted(work, elements, slice.count, request);
    const Packed packed = open_packed(work, elements.field(WAY_NODES), slice.count, true);
    const Ranges references = packed.numbers;
    int64_t *ids = read_ids(work, packed);
    for_each(work, slice.count, [=] DEVICE(uint32_t way) {
        are_areas[way] &= way_is_closed(ids + references.starts[way], references.size(way));
        elements.tags[way].of_area = are_areas[way];
    });

    /* Each location takes the place of its id. */
    const Ways ways = {elements, references, reinterpret_cast<Location *>(ids),
                       work.take<uint32_t>(slice.count), are_areas};
    const IdFinder nodes = request.nodes;
    for_each(work, references.total, [=] DEVICE(uint32_t i) {
        const Indexed *node = nodes.find(ids[i]);
        const Location location = node ? node->location : Location{NO_COORDINATE, NO_COORDINATE};
        memcpy(ids + i, &location, sizeof location);
    });
    const Alarm alarm = work.card.alarm;
    for_each(work, slice.count, [=] DEVICE(uint32_t way) {
        Location *locations = ways.vertices + references.starts[way];
        const ByteRange latitudes = elements.field(WAY_LATITUDES)[way];
        if (bytes_left(latitudes) &&
            !take_stored_locations(latitudes, elements.field(WAY_LONGITUDES)[way], slice.block(way).grid,
                                   locations, references.size(way)))
            alarm.raise(DAMAGED);
        ways.vertex_counts[way] = way_vertices(locations, references.size(way), are_areas[way]);
    });
    return ways;
}

Features make_lines(Work &work, const Ways &all) {
    const Ways ways = all;
    const Profile *profile = work.profile;
    return make_features(work, ways, [=] DEVICE(uint32_t way) -> int {
        return is_line(profile, ways, way) ? TAKEN : LEFT_OUT;
    });
}

Features make_areas(Work &work, const Ways &all, IdFinder members) {
    const Ways ways = all;
    const Profile *profile = work.profile;
    return make_features(work, ways, [=] DEVICE(uint32_t way) -> int {
        const int64_t *ids = ways.elements.ids;
        if (!is_polygon(profile, ways, way))
            return LEFT_OUT;
        for (uint32_t earlier = way; earlier-- && ids[earlier] == ids[way];)
            if (is_polygon(profile, ways, earlier))
                return LEFT_OUT;
        const Indexed *member = members.find(ids[way]);
        return member && member->way->is_suppressed ? int{SELION_SUPPRESSED_OUTER} : int{TAKEN};
    });
}

void keep_members(Work &work, const Ways &all, WantedWays wanted, IdIndex &members) {
    const Ways ways = all;
    const Profile *profile = work.profile;
    const Selection kept = select(work, ways.references.count, [=] DEVICE(uint32_t way) {
        return ways.vertex_counts[way] && wanted.has(ways.elements.ids[way]);
    });
    if (!kept.count)
        return;
    const Ranges words = ranges_of(work, kept.count, [=] DEVICE(uint32_t i) {
        return (write_member(profile, ways, kept.items[i], nullptr) + sizeof(uint64_t) - 1) /
               sizeof(uint64_t);
    });
    int64_t *ids = work.take<int64_t>(kept.count);
    Indexed *values = work.take<Indexed>(kept.count);
    uint64_t *records = members.memory.take<uint64_t>(words.total);
    for_each(work, kept.count, [=] DEVICE(uint32_t i) {
        ids[i] = ways.elements.ids[kept.items[i]];
        values[i].way = reinterpret_cast<MemberWay *>(records + words.starts[i]);
        write_member(profile, ways, kept.items[i], values[i].way);
    });
    members.add(work, ids, values, kept.count);
}

Slice sort_ways(Work &work, const Slice &slice) {
    const uint32_t *order = order_of_ids(work, read_element_ids(work, slice), slice.count);
    const Entry *unsorted = slice.entries;
    Entry *entries = work.take<Entry>(slice.count);
    for_each(work, slice.count, [=] DEVICE(uint32_t i) { entries[i] = unsorted[order[i]]; });
    return {slice.raw, slice.blocks, slice.strings, entries, slice.count};
}

} // namespace gpu
