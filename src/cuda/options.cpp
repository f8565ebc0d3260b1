#include "cuda/options.h"

#include <algorithm>

namespace gpu {
namespace {

bool is_converted(const Column &column) {
    return column.type != (column.source <= COLUMN_WAY_ID    ? VALUE_INT64
                           : column.source == COLUMN_Z_ORDER ? VALUE_INT32
                                                             : VALUE_TEXT);
}

FilterTerms upload_filter(Work &work, const ReadOptions &options, Arena &memory) {
    Filter filter = {};
    const std::unique_ptr<Filter, void (*)(Filter *)> owner(&filter, filter_free);
    Error error;
    for (size_t i = 0; i < options.filter_count; i++)
        if (!filter_add(&filter, options.filters[i], &error))
            throw Failed{error.code, error.message};
    const FilterTerms terms = filter_terms(&filter);
    if (!terms.expression_count)
        return {};
    std::vector<ByteRange> patterns(terms.patterns,
                                    terms.patterns + BUFFER_COUNT(&filter.patterns, ByteRange));
    std::vector<uint8_t> letters;
    for (const ByteRange &pattern : patterns)
        letters.insert(letters.end(), pattern.at, pattern.end);
    const uint8_t *at = work.upload(letters, memory);
    for (ByteRange &pattern : patterns) {
        pattern = {at, at + bytes_size(pattern)};
        at = pattern.end;
    }
    return {work.upload(terms.expressions, terms.expression_count, memory), terms.expression_count,
            work.upload(patterns, memory)};
}

} // namespace

void require_device_options(const GpuJob &job, selion_layer layer) {
    const LayerProfile &own = job.profile->layers[layer];
    if (job.options->partition_count)
        throw Declined{"the GPU does not do partitions"};
    if (own.has_metadata)
        throw Declined{"the GPU does not do metadata columns"};
    if (std::any_of(own.columns, own.columns + own.column_count, is_converted))
        throw Declined{"the GPU does not do typed tag columns"};
}

Projection choose_projection(const GpuJob &job) {
    if (!job.options->target_crs)
        return {};
    if (const auto projection = parse_projection(job.projection ? job.projection : ""))
        return *projection;
    throw Declined{"the target CRS needs PROJ"};
}

void upload_rules(Work &work, const GpuJob &job, Arena &memory) {
    work.profile = work.upload(job.profile, 1, memory);
    work.filter = upload_filter(work, *job.options, memory);
}

} // namespace gpu
