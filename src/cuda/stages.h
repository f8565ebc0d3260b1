/* What the elements of a slice become, before it is written as a batch. */
#ifndef SELION_CUDA_STAGES_H
#define SELION_CUDA_STAGES_H

#include "cuda/elements.h"
#include "cuda/id_index.h"
#include "osm/wkb_writer.h"

namespace gpu {

struct Part {
    const Location *vertices;
    uint32_t count;
    PathKind kind;
};

/* An element with no parts gives no row, but may have problems. */
struct Features {
    Element element;
    const int64_t *ids;
    const Tags *tags;
    uint8_t *problems; /* a bit for each selion_problem */
    Ranges parts;
    const Part *part_list;
};

/* Nodes */

struct Nodes {
    Slice slice;
    Elements groups;
    Ranges of_groups;
    int64_t *ids;
    Indexed *locations;
};

Nodes read_nodes(Work &work, const Slice &slice);
Features make_points(Work &work, const Nodes &nodes);

/* Ways */

/* A bit for each id, modulo their number. A shared bit only costs keeping a way that no relation has. */
struct WantedWays {
    uint32_t *words; /* null if none is */
    uint64_t mask;

    DEVICE void add(int64_t id) const {
        atomic_or(words + (id & mask) / 32, 1U << (id & 31));
    }
    DEVICE bool has(int64_t id) const {
        return words && words[(id & mask) / 32] >> (id & 31) & 1;
    }
};

/* A way that outlives its chunk, for relations. */
struct MemberWay {
    const Location *vertices;
    String *strings; /* each key and its value, for an area that can donate its tags */
    uint32_t vertex_count, tag_count;
    bool is_area, is_suppressed;
};

struct WayRequest {
    bool lines, areas;
    WantedWays members;
    IdFinder nodes;
};

/* Those that the request does not ask for have no references. */
struct Ways {
    Elements elements;
    Ranges references;
    Location *vertices; /* each way's, from where its references start */
    uint32_t *vertex_counts;
    bool *are_areas;
};

Ways read_ways(Work &work, const Slice &slice, const WayRequest &request);
Features make_lines(Work &work, const Ways &ways);
/* Of areas with one id that follow each other, the first is taken. */
Features make_areas(Work &work, const Ways &ways, IdFinder members);
void keep_members(Work &work, const Ways &ways, WantedWays wanted, IdIndex &members);

/* The same ways by ascending id. */
Slice sort_ways(Work &work, const Slice &slice);

/* Relations */

void mark_members(Work &work, const Slice &slice, unsigned layers, WantedWays wanted);
/* Multipolygons also mark their outer ways as suppressed. */
Features make_relations(Work &work, const Slice &slice, selion_layer layer, IdFinder nodes, IdFinder ways);

} // namespace gpu

#endif
