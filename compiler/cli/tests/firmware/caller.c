#include "tally.h"
#include <assert.h>
#include <stddef.h>
#include <string.h>

static_assert(TALLY_STEP_IN_INDEX_LEN == 1 && TALLY_STEP_IN_AMOUNTS_LEN == 2, "the inputs' lengths");
static_assert(TALLY_STEP_OUT_ENTRY_LEN == 1 && TALLY_STEP_OUT_TOTALS_LEN == 2, "the outputs' lengths");

static const float amounts[] = {1, 2};
static float entry, totals[2];

static int32_t step(tally_t *model, int32_t index) {
    /* The pointer to an empty tensor may be anything. */
    return tally_step(model, &index, amounts, (const float *)1, &entry, totals);
}

int main(void) {
    static tally_t zeroed;
    assert(step(&zeroed, 2) == 0 && entry == 30 && totals[0] == 101 && totals[1] == 202);
    assert(step(&zeroed, 3) == TALLY_INDEX_OUT_OF_RANGE);
    assert(step(&zeroed, 0) == 0 && entry == 10 && totals[0] == 102 && totals[1] == 204);

    struct { tally_t model; uint8_t after; } dirty;
    memset(&dirty, 0xff, sizeof dirty);
    assert(tally_init(&dirty.model) == 0 && dirty.after == 0xff);
    assert(step(&dirty.model, 1) == 0 && entry == 20 && totals[0] == 101 && totals[1] == 202);

    int32_t index = 2, status, slices = 1;
    assert(tally_step_begin(&dirty.model, &index, amounts, NULL) == 0);
    while ((status = tally_step_resume(&dirty.model, &entry, totals)) == TALLY_PENDING) {
        slices++;
    }
    assert(status == 0 && slices > 1 && entry == 30 && totals[0] == 102 && totals[1] == 204);
    /* An abandoned call resets the state. */
    assert(tally_step_begin(&dirty.model, &index, amounts, NULL) == 0);
    assert(tally_step_resume(&dirty.model, &entry, totals) == TALLY_PENDING);
    assert(step(&dirty.model, 1) == 0 && totals[0] == 101);

    assert(tally_init(NULL) == TALLY_BAD_POINTER);
    assert(step(NULL, 0) == TALLY_BAD_POINTER);
    assert(tally_step(&zeroed, NULL, amounts, NULL, &entry, totals) == TALLY_BAD_POINTER);
    return 0;
}
