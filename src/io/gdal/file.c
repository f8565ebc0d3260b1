#include "io/gdal/file.h"

#include "io/gdal/library.h"

void *vsi_open(const char *path, Error *error) {
    VSILFILE *file = gdal.VSIFOpenL(path, "rb");
    if (!file)
        fail(error, EIO, "cannot open it");
    return file;
}

bool vsi_read(void *file, void *bytes, size_t *size, Error *error) {
    Complaints complaints;
    if (!gdal_listen(&complaints, error))
        return false;
    errno = 0;
    *size = gdal.VSIFReadL(bytes, 1, *size, file);
    const bool read = errno != EIO || fail_errno(error, "cannot read it");
    gdal_stop_listening();
    return read && gdal_check(&complaints, true, error);
}

void vsi_close(void *file) {
    if (file)
        gdal.VSIFCloseL(file);
}
