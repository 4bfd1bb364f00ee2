/* Every predefined datatype, and random nests of the constructors. */
#include <stddef.h>

#include "../check.h"

static void show_bounds(MPI_Datatype type) {
    int bytes;
    MPI_Aint lb, extent, true_lb, true_extent;
    MPI_Count wide[5];
    MPI_Type_size(type, &bytes);
    MPI_Type_get_extent(type, &lb, &extent);
    MPI_Type_get_true_extent(type, &true_lb, &true_extent);
    MPI_Type_size_x(type, &wide[0]);
    MPI_Type_get_extent_x(type, &wide[1], &wide[2]);
    MPI_Type_get_true_extent_x(type, &wide[3], &wide[4]);
    CHECK(wide[0] == bytes && wide[1] == lb && wide[2] == extent && wide[3] == true_lb && wide[4] == true_extent);
    printf(" size %d, bounds %ld+%ld, true bounds %ld+%ld\n", bytes, (long)lb, (long)extent, (long)true_lb, (long)true_extent);
}

static void predefined(void) {
    const MPI_Datatype types[] = {
        MPI_BYTE, MPI_PACKED, MPI_CHAR, MPI_WCHAR, MPI_SIGNED_CHAR, MPI_SHORT, MPI_INT, MPI_LONG, MPI_UNSIGNED_CHAR, MPI_UNSIGNED_SHORT,
        MPI_UNSIGNED, MPI_UNSIGNED_LONG, MPI_UNSIGNED_LONG_LONG, MPI_INT8_T, MPI_INT16_T, MPI_INT32_T, MPI_INT64_T, MPI_UINT8_T,
        MPI_UINT16_T, MPI_UINT32_T, MPI_UINT64_T, MPI_AINT, MPI_COUNT, MPI_OFFSET, MPI_FLOAT, MPI_DOUBLE, MPI_LONG_DOUBLE, MPI_C_BOOL,
        MPI_C_DOUBLE_COMPLEX, MPI_C_LONG_DOUBLE_COMPLEX, MPI_CXX_BOOL, MPI_CXX_FLOAT_COMPLEX, MPI_CXX_DOUBLE_COMPLEX,
        MPI_CXX_LONG_DOUBLE_COMPLEX, MPI_SHORT_INT, MPI_2INT, MPI_LONG_INT, MPI_FLOAT_INT, MPI_DOUBLE_INT, MPI_LONG_DOUBLE_INT,
        MPI_CHARACTER, MPI_LOGICAL, MPI_INTEGER, MPI_REAL, MPI_DOUBLE_PRECISION, MPI_COMPLEX, MPI_DOUBLE_COMPLEX,
        MPI_LONG_LONG, MPI_C_FLOAT_COMPLEX,
    };
    for (int i = 0; i < LENGTH(types); i++) {
        char name[MPI_MAX_OBJECT_NAME];
        int length;
        MPI_Type_get_name(types[i], name, &length);
        printf("%s %d:", name, length);
        show_bounds(types[i]);
    }
}

static void show_recipe(MPI_Datatype type) {
    int nints, naddresses, ntypes, combiner, ints[16];
    MPI_Aint addresses[4];
    MPI_Datatype from[4];
    MPI_Type_get_envelope(type, &nints, &naddresses, &ntypes, &combiner);
    if (combiner == MPI_COMBINER_NAMED) return;
    MPI_Type_get_contents(type, nints, naddresses, ntypes, ints, addresses, from);
    printf(" (%d", combiner);
    for (int i = 0; i < nints; i++) printf(" %d", ints[i]);
    for (int i = 0; i < naddresses; i++) printf(" @%ld", (long)addresses[i]);
    for (int i = 0; i < ntypes; i++) {
        show_recipe(from[i]);
        MPI_Type_get_envelope(from[i], &nints, &naddresses, &(int){0}, &combiner);
        if (combiner != MPI_COMBINER_NAMED) MPI_Type_free(&from[i]);
    }
    printf(")");
}

/* Its data lies within its bounds, and none overlaps, so it can be received into. */
static MPI_Datatype random_type(uint64_t *plan, int depth) {
    const MPI_Datatype leaves[] = {MPI_CHAR, MPI_SHORT, MPI_INT, MPI_DOUBLE, MPI_DOUBLE_INT, MPI_SHORT_INT};
    MPI_Datatype type, old;
    if (depth == 0) return MPI_Type_dup(leaves[below(plan, LENGTH(leaves))], &type), type;
    old = random_type(plan, depth - 1);
    MPI_Aint lb, extent;
    MPI_Type_get_extent(old, &lb, &extent);
    int count = 1 + below(plan, 3), length = 1 + below(plan, 3), gap = below(plan, 2);
    int stride = (length + gap) * (below(plan, 4) ? 1 : -1), lengths[] = {length, 1, length};
    int offsets[] = {2 * stride, gap ? -stride : stride, 0};
    MPI_Aint bytes[] = {offsets[0] * extent, offsets[1] * extent, 0};
    switch (below(plan, 10)) {
    case 0: MPI_Type_contiguous(count, old, &type); break;
    case 1: MPI_Type_vector(count, length, stride, old, &type); break;
    case 2: MPI_Type_create_hvector(count, length, stride * extent, old, &type); break;
    case 3: MPI_Type_indexed(count, lengths, offsets, old, &type); break;
    case 4: MPI_Type_create_hindexed(count, lengths, bytes, old, &type); break;
    case 5: MPI_Type_create_indexed_block(count, length, offsets, old, &type); break;
    case 6: MPI_Type_create_hindexed_block(count, length, bytes, old, &type); break;
    case 7: MPI_Type_create_resized(old, lb - 8 * gap, extent + 8 * count, &type); break;
    case 8:
        MPI_Type_create_subarray(2, (int[]){count + 2, length + gap}, (int[]){count, length}, (int[]){1, gap},
                                 below(plan, 2) ? MPI_ORDER_C : MPI_ORDER_FORTRAN, old, &type);
        if (lb == 0) break;
        MPI_Type_free(&type); /* its data would stick out */
        return old;
    default: MPI_Type_create_struct(2, (int[]){length, 1}, (MPI_Aint[]){0, (length + 8 * gap) * extent}, (MPI_Datatype[]){old, old}, &type);
    }
    MPI_Type_free(&old);
    return type;
}

static void nests(void) {
    for (int seed = 0; seed < 150; seed++) {
        uint64_t plan = seed * size + rank;
        MPI_Datatype type = committed(random_type(&plan, 1 + seed % 3));
        printf("%d:", seed);
        show_recipe(type);
        show_bounds(type);
        MPI_Aint lb, extent;
        int bytes, room, position = 0;
        MPI_Type_get_extent(type, &lb, &extent);
        MPI_Type_size(type, &bytes);
        MPI_Pack_size(2, type, WORLD, &room);
        char *out = filled(2 * extent, seed), *in = calloc(2, extent), *again = calloc(2, extent), *packed = malloc(room);
        MPI_Pack(out - lb, 2, type, packed, room, &position, WORLD);
        CHECK(position == 2 * bytes);
        MPI_Sendrecv(packed, position, MPI_PACKED, 0, 0, in - lb, 2, type, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
        MPI_Unpack(packed, position, &(int){0}, again - lb, 2, type, WORLD);
        CHECK(!memcmp(in, again, 2 * extent));
        printf("   packed %x, unpacked %x\n", digest(packed, position), digest(in, 2 * extent));
        free(out), free(in), free(again), free(packed);
        MPI_Type_free(&type);
    }
}

static void records(void) {
    struct record { char letter; double place[2]; short mark; } out[2] = {{'a', {1, 2}, 3}, {'b', {4, 5}, 6}}, in[2] = {0};
    MPI_Datatype record, head, absolute, empty, fields[] = {MPI_CHAR, MPI_DOUBLE, MPI_SHORT};
    MPI_Aint offsets[] = {offsetof(struct record, letter), offsetof(struct record, place), offsetof(struct record, mark)}, at[3];
    MPI_Type_create_struct(3, (int[]){1, 2, 1}, offsets, fields, &record);
    MPI_Type_commit(&record);
    CHECK(extent_of(record) == sizeof(struct record));

    /* One record and two elements of the next. */
    MPI_Type_create_struct(3, (int[]){1, 1, 1}, (MPI_Aint[]){0, sizeof *out, sizeof *out + offsets[1]}, (MPI_Datatype[]){record, MPI_CHAR, MPI_DOUBLE}, &head);
    MPI_Type_commit(&head);
    MPI_Status status;
    MPI_Count wide;
    int elements;
    MPI_Sendrecv(out, 1, head, after(1), 0, in, 2, record, after(-1), 0, WORLD, &status);
    MPI_Get_elements(&status, record, &elements);
    MPI_Get_elements_x(&status, record, &wide);
    CHECK(count_of(&status, record) == MPI_UNDEFINED && elements == 6 && wide == 6 && in[1].place[0] == 4 && in[1].place[1] == 0);

    MPI_Get_address(&in[1], &at[0]);
    for (int i = 2; i >= 0; i--) at[i] = MPI_Aint_add(at[0], offsets[i]);
    CHECK(MPI_Aint_diff(at[2], at[0]) == offsets[2]);
    MPI_Type_create_struct(3, (int[]){1, 2, 1}, at, fields, &absolute);
    MPI_Type_commit(&absolute);
    MPI_Sendrecv(out, 1, record, after(1), 0, MPI_BOTTOM, 1, absolute, after(-1), 0, WORLD, &status);
    CHECK(in[1].letter == 'a' && in[1].place[1] == 2 && in[1].mark == 3);

    MPI_Type_vector(0, 2, 3, MPI_INT, &empty);
    MPI_Type_commit(&empty);
    MPI_Sendrecv(NULL, 5, empty, after(1), 0, NULL, 9, empty, after(-1), 0, WORLD, &status);
    printf("empty: count %d,", count_of(&status, empty));
    show_bounds(empty);

    char name[MPI_MAX_OBJECT_NAME];
    MPI_Type_get_name(record, name, &elements);
    CHECK(elements == 0 && !*name);
    MPI_Type_set_name(record, "a record");
    MPI_Type_get_name(record, name, &elements);
    CHECK(elements == 8 && !strcmp(name, "a record"));
    MPI_Type_free(&record), MPI_Type_free(&head), MPI_Type_free(&absolute), MPI_Type_free(&empty);
    CHECK(record == MPI_DATATYPE_NULL);
    MPI_Type_match_size(MPI_TYPECLASS_REAL, 8, &record);
    show_bounds(record);
}

void datatypes(void) {
    predefined();
    nests();
    records();
}
