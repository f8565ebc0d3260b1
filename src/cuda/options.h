/* The job's options in the form that the device takes. These throw Declined for what it does not do. */
#ifndef SELION_CUDA_OPTIONS_H
#define SELION_CUDA_OPTIONS_H

#include "cuda/projection.h"
#include "cuda/work.h"

namespace gpu {

void require_device_options(const GpuJob &job, selion_layer layer);
Projection choose_projection(const GpuJob &job);
/* Sets the work's profile and filter. */
void upload_rules(Work &work, const GpuJob &job, Arena &memory);

} // namespace gpu

#endif
