#include <libdeflate.h>
#include <lz4.h>
#include <zstd.h>

#include "osm/pbf_file.h"
#include "osm/text.h"

enum { BLOB_RAW_SIZE = 2 };

bool blob_parse(ByteRange message, Blob *blob, Error *error) {
    *blob = (Blob){0};
    uint64_t raw_size = UINT64_MAX;
    for (WireField field; bytes_left(message);) {
        if (!wire_field(&message, &field))
            return fail(error, EBADMSG, "the blob is malformed");
        if (field.number == BLOB_RAW_SIZE && field.type == WIRE_VARINT) {
            raw_size = field.value;
        } else if (field.number != BLOB_RAW_SIZE && field.number <= CODEC_ZSTD && field.type == WIRE_LENGTH) {
            blob->codec = (Codec)field.number;
            blob->data = field.bytes;
        }
    }
    if (!blob->codec)
        return fail(error, EBADMSG, "the blob holds no data");
    if (blob->codec == CODEC_LZMA || blob->codec == CODEC_BZIP2)
        return fail(error, ENOTSUP, "%s compression is not supported; write the file with zlib, LZ4 or zstd",
                    blob->codec == CODEC_LZMA ? "LZMA" : "bzip2");
    if (raw_size == UINT64_MAX && blob->codec != CODEC_RAW)
        return fail(error, EBADMSG, "the compressed blob does not state its size");
    if (raw_size == UINT64_MAX)
        raw_size = bytes_size(blob->data);
    if (raw_size > MAX_BLOB_SIZE)
        return fail(error, EBADMSG, "the blob inflates to %ju bytes, over the limit of %d MiB",
                    (uintmax_t)raw_size, MAX_BLOB_SIZE >> 20);
    if (blob->codec == CODEC_RAW && raw_size != bytes_size(blob->data))
        return fail(error, EBADMSG, "the uncompressed blob does not have its stated size");
    blob->raw_size = (uint32_t)raw_size;
    return true;
}

static bool inflate_zlib(const Blob *blob, Inflater *inflater, uint8_t *out, Error *error) {
    if (!inflater->zlib)
        inflater->zlib = libdeflate_alloc_decompressor();
    if (!inflater->zlib)
        return fail_memory(error);
    switch (libdeflate_zlib_decompress(inflater->zlib, blob->data.at, bytes_size(blob->data), out,
                                       blob->raw_size, NULL)) {
    case LIBDEFLATE_SUCCESS:
        return true;
    case LIBDEFLATE_BAD_DATA:
        return fail(error, EBADMSG, "the zlib data is corrupt or has a wrong checksum");
    default:
        return fail(error, EBADMSG, "the zlib data is corrupt: it does not inflate to its stated size");
    }
}

bool blob_inflate(const Blob *blob, Inflater *inflater, uint8_t *out, Error *error) {
    const size_t size = bytes_size(blob->data);
    switch (blob->codec) {
    case CODEC_ZLIB:
        return inflate_zlib(blob, inflater, out, error);
    case CODEC_LZ4:
        return LZ4_decompress_safe((const char *)blob->data.at, (char *)out, (int)size,
                                   (int)blob->raw_size) == (int)blob->raw_size ||
               fail(error, EBADMSG, "the LZ4 data is corrupt");
    case CODEC_ZSTD:
        return ZSTD_decompress(out, blob->raw_size, blob->data.at, size) == blob->raw_size ||
               fail(error, EBADMSG, "the zstd data is corrupt or has a wrong checksum");
    default:
        memcpy(out, blob->data.at, size);
        return true;
    }
}

bool blob_load(const PbfFile *file, const BlobPlace *place, Inflater *inflater, ByteRange *raw,
               Error *error) {
    uint8_t *stored = buffer_reset(&inflater->stored, place->size);
    if (!stored)
        return fail_memory(error);
    if (!pbf_read(file, place->offset, place->size, stored, error))
        return false;
    Blob blob;
    if (!blob_parse((ByteRange){stored, stored + place->size}, &blob, error))
        return pbf_blame(file, place, error);
    uint8_t *out = buffer_reset(&inflater->raw, blob.raw_size + TEXT_SLACK);
    if (!out)
        return fail_memory(error);
    *raw = (ByteRange){out, out + blob.raw_size};
    return blob_inflate(&blob, inflater, out, error) || pbf_blame(file, place, error);
}

void inflater_free(Inflater *inflater) {
    buffer_free(&inflater->stored);
    buffer_free(&inflater->raw);
    libdeflate_free_decompressor(inflater->zlib);
    inflater->zlib = NULL;
}
