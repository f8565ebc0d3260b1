/* Ring assembly for all of a slice's polygon relations at once. assembly.h and nesting.h go through one
 * relation on one thread; here the same steps run over ways, ends and rings, so that a relation's size does
 * not matter. */
#ifndef SELION_CUDA_RINGS_H
#define SELION_CUDA_RINGS_H

#include "cuda/ranges.h"
#include "osm/assembly.h"

namespace gpu {

/* Ways, chains or rings, relation by relation. */
struct Rings {
    Ring *list;
    uint32_t *owners;
    uint32_t count, relation_count;
};

Rings take_rings(Work &work, uint32_t count, uint32_t relation_count);
Rings pick_rings(Work &work, const Rings &rings, const uint32_t *items, uint32_t count);
Ranges rings_by_relation(Work &work, Rings rings);
/* Sorts a list of rings by their relation, and keeps the order within each. */
void sort_by_relation(Work &work, const Rings &rings, uint32_t *items);

/* Chains ways that are not closed. */
Rings chain_ways(Work &work, const Rings &ways);
/* For each ring its shell: itself, or the ring that it is a hole of. */
uint32_t *find_shells(Work &work, const Rings &rings);
/* Gives shells, each followed by its holes, and adds SELION_OPEN_RING to the relations' problems. */
Rings assemble_polygons(Work &work, const Rings &ways, uint8_t *problems);

} // namespace gpu

#endif
