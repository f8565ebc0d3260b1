/* The bytes of a file as GDAL names it, and so also of one that is packed. Called while GDAL is listened to.
 */
#ifndef SELION_IO_GDAL_FILE_H
#define SELION_IO_GDAL_FILE_H

#include "base/error.h"

/* Returns a VSILFILE, or NULL. */
void *vsi_open(const char *path, Error *error);
/* Gives fewer bytes only at the end. */
bool vsi_read(void *file, void *bytes, size_t *size, Error *error);
/* Accepts NULL. */
void vsi_close(void *file);

#endif
