/* The calls in which the library itself reads and writes the data. */
#include "gpu.h"

static void packing(struct trial t) {
    int packed = 0, unpacked = 0;
    MPI_Pack(t.in, t.n, t.type, t.out, t.bytes, &packed, WORLD);
    MPI_Unpack(t.out, packed, &unpacked, t.in + t.block, t.n, t.type, WORLD);
}

static void external(struct trial t) {
    MPI_Aint packed = 0, unpacked = 0;
    MPI_Pack_external("external32", t.in, t.n, t.type, t.out, t.bytes, &packed);
    MPI_Unpack_external("external32", t.out, packed, &unpacked, t.in + t.block, t.n, t.type);
}

static void reducing(struct trial t) { MPI_Reduce_local(t.in, t.out, t.n, t.type, MPI_SUM); }

static void through_file(struct trial t, const char *representation) {
    MPI_File file;
    MPI_Request r;
    CHECK(!MPI_File_open(WORLD, "gpu.data", MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &file));
    MPI_File_set_errhandler(file, MPI_ERRORS_ARE_FATAL);
    MPI_File_set_view(file, 0, MPI_BYTE, MPI_BYTE, representation, MPI_INFO_NULL);
    MPI_File_write_at_all(file, rank * t.block, t.in, t.n, t.type, MPI_STATUS_IGNORE);
    MPI_File_sync(file);
    MPI_File_iread_at(file, after(1) * t.block, t.out, t.n, t.type, &r), MPI_Wait(&r, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
}

static void native_file(struct trial t) { through_file(t, "native"); }
static void external_file(struct trial t) { through_file(t, "external32"); }

void local(void) { COMPARE(packing), COMPARE(external), COMPARE(reducing), COMPARE(native_file), COMPARE(external_file); }
