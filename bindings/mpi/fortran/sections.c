/* Array sections as the buffers of mpi_f08. A section with gaps acts as a contiguous copy of it would. Where a
 * datatype can say that, the library works on the array itself. Otherwise it does get a copy: see staging.c. */
#include "glue.h"

/* measure reports whether there are gaps. The last dimension of an assumed-size array has the extent -1. */
static bool measure(const descriptor *d, section *s) {
    s->base = d->base, s->rank = 0;
    s->bytes = s->run_bytes = d->element_bytes;
    for (int i = 0; i < d->rank; i++) {
        ptrdiff_t extent = d->dimensions[i].upper - d->dimensions[i].lower + 1, stride_bytes = d->dimensions[i].stride * d->span;
        if (extent <= 0) return false;
        s->bytes *= extent;
        if (!s->rank && stride_bytes == (ptrdiff_t)s->run_bytes) {
            s->run_bytes *= extent;
        } else if (s->rank && stride_bytes == s->dimensions[s->rank - 1].stride_bytes * s->dimensions[s->rank - 1].extent) {
            s->dimensions[s->rank - 1].extent *= extent;
        } else if (extent > 1) {
            s->dimensions[s->rank].extent = extent;
            s->dimensions[s->rank++].stride_bytes = stride_bytes;
        }
    }
    return s->rank && s->bytes;
}

/* describe makes the datatype of a section's first count items, of which each run has a whole number. That is so many
 * whole slices of the last dimension, then so many of the one before it, and so on down to single items. */
static void describe(call *c, const section *s, MPI_Count count, MPI_Count item_bytes, MPI_Datatype *datatype) {
    enum { LEVELS = MAX_RANK + 1 };
    MPI_Datatype slices[LEVELS] = {*datatype}, parts[LEVELS], whole = MPI_DATATYPE_NULL;
    MPI_Count items[LEVELS] = {1}, strides[LEVELS] = {item_bytes}, offsets[LEVELS], ones[LEVELS], offset = 0;
    int top = 0, n = 0, error = MPI_SUCCESS;
    for (; top < s->rank; top++) {
        MPI_Count extent = top ? s->dimensions[top - 1].extent : (MPI_Count)s->run_bytes / item_bytes;
        if ((error = PMPI_Type_create_hvector_c(extent, 1, strides[top], slices[top], &slices[top + 1]))) break;
        items[top + 1] = items[top] * extent, strides[top + 1] = s->dimensions[top].stride_bytes;
    }
    for (int level = top; !error && count; level--) {
        MPI_Count some = count / items[level];
        if (!some || (error = PMPI_Type_create_hvector_c(some, 1, strides[level], slices[level], &parts[n]))) continue;
        offsets[n] = offset, ones[n++] = 1;
        offset += some * strides[level], count %= items[level];
    }
    if (!error && n == 1) whole = parts[--n];
    else if (!error) error = PMPI_Type_create_struct_c(n, ones, offsets, parts, &whole);
    if (!error) {
        error = PMPI_Type_commit(&whole);
        *datatype = c->types[c->made++] = whole;
    }
    while (n) PMPI_Type_free(&parts[--n]);
    while (top) PMPI_Type_free(&slices[top--]);
    c->error = error;
}

void *data_in_c(call *c, const descriptor *d, int use, MPI_Count *count, MPI_Datatype *datatype) {
    section s;
    if (!measure(d, &s) || *count <= 0 || *datatype == MPI_DATATYPE_NULL || c->error) return buffer_in_c(d->base);
    MPI_Count lb, extent, first, bytes, last;
    if ((c->error = PMPI_Type_get_extent_c(*datatype, &lb, &extent))) return NULL;
    if ((c->error = PMPI_Type_get_true_extent_c(*datatype, &first, &bytes))) return NULL;
    if (!bytes) return d->base;
    MPI_Count room = (MPI_Count)s.bytes - first - bytes;
    if (__builtin_mul_overflow(*count - 1, extent, &last) || first < 0 || room < 0 || last < -first || last > room) {
        return refuse(c, BEYOND_SECTION), NULL;
    }
    if (extent >= first + bytes && s.run_bytes % extent == 0) {
        describe(c, &s, *count, extent, datatype);
        *count = 1;
        return d->base;
    }
    if (use & NO_REQUEST) return refuse(c, TYPE_SPANS_GAP), NULL;
    return stage(c, &s, use & WRITTEN);
}

/* One datatype has to fit every partition, so each must be whole slices of the last dimension. */
void *partitions_in_c(call *c, const descriptor *d, int partitions, MPI_Count *count, MPI_Datatype *datatype) {
    section s;
    if (!measure(d, &s) || partitions <= 0 || *count <= 0 || *datatype == MPI_DATATYPE_NULL) return buffer_in_c(d->base);
    MPI_Count lb, extent, bytes, slice_bytes = (MPI_Count)s.bytes / s.dimensions[s.rank - 1].extent;
    if ((c->error = PMPI_Type_get_extent_c(*datatype, &lb, &extent))) return NULL;
    if (__builtin_mul_overflow(*count, extent, &bytes) || bytes > (MPI_Count)s.bytes / partitions) refuse(c, BEYOND_SECTION);
    else if (partitions > 1 && bytes % slice_bytes) refuse(c, UNEVEN_PARTITIONS);
    void *base = data_in_c(c, d, NO_REQUEST, count, datatype);
    if (c->error || !c->made) return base;
    if ((c->error = PMPI_Type_create_resized_c(*datatype, 0, bytes / slice_bytes * s.dimensions[s.rank - 1].stride_bytes, datatype))) return NULL;
    c->error = PMPI_Type_commit(datatype);
    c->types[c->made++] = *datatype;
    return base;
}

void *item_in_c(call *c, const descriptor *d, MPI_Datatype datatype) {
    section s;
    MPI_Count first, bytes;
    if (!measure(d, &s) || datatype == MPI_DATATYPE_NULL || c->error) return buffer_in_c(d->base);
    if (!(c->error = PMPI_Type_get_true_extent_c(datatype, &first, &bytes)) && first + bytes > (MPI_Count)s.run_bytes) refuse(c, TYPE_SPANS_GAP);
    return d->base;
}

void *blocks_in_c(call *c, const descriptor *d, int use) {
    section s;
    return measure(d, &s) ? stage(c, &s, use & WRITTEN) : buffer_in_c(d->base);
}

void *memory_in_c(call *c, const descriptor *d) {
    section s;
    if (measure(d, &s)) refuse(c, NOT_CONTIGUOUS);
    return buffer_in_c(d->base);
}
