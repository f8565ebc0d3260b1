/* Remembers how selective PostGIS finds a join of two columns. It compares their histograms cell by cell,
 * which takes longer than a small join does, and always gives the same until the next ANALYZE. */
#include "postgres.h"

#include "access/transam.h"
#include "common/hashfn.h"
#include "parser/parsetree.h"
#include "utils/inval.h"
#include "utils/syscache.h"

#include "postgres/join/request.h"

enum { REMEMBERED_ESTIMATES = 32 };

typedef struct {
    Oid function;
    struct {
        Oid table;
        int16 column, has_members;
    } arguments[2];
} Question;

typedef struct {
    Question question;
    Selectivity inner, outer; /* negative if unknown */
} Estimate;

static Estimate estimates[REMEMBERED_ESTIMATES];

static void forget_estimates(Datum argument, int cache, uint32 hash) {
    (void)argument, (void)cache, (void)hash;
    memset(estimates, 0, sizeof estimates);
}

void recall_install(void) {
    CacheRegisterSyscacheCallback(STATRELATTINH, forget_estimates, 0);
}

/* The place for the clause's estimate, which may hold another's. NULL unless it is a call on two columns. */
static Estimate *find_estimate(PlannerInfo *root, const RestrictInfo *clause, Question *question) {
    Node *call = (Node *)clause->clause;
    if (!is_call(call) || call_function(call) < FirstNormalObjectId || list_length(call_arguments(call)) < 2)
        return NULL;
    question->function = call_function(call);
    for (int i = 0; i < 2; i++) {
        const Var *column = list_nth(call_arguments(call), i);
        const RangeTblEntry *table = IsA(column, Var) ? planner_rt_fetch(column->varno, root) : NULL;
        if (!table || table->rtekind != RTE_RELATION)
            return NULL;
        question->arguments[i].table = table->relid;
        question->arguments[i].column = column->varattno;
        question->arguments[i].has_members = table->inh;
    }
    return &estimates[hash_bytes((const unsigned char *)question, sizeof *question) % REMEMBERED_ESTIMATES];
}

void note_estimates(PlannerInfo *root, List *clauses) {
    ListCell *cell;
    foreach (cell, clauses) {
        const RestrictInfo *clause = lfirst(cell);
        Question question;
        Estimate *known = find_estimate(root, clause, &question);
        if (known && memcmp(&known->question, &question, sizeof question) == 0) {
            known->inner = known->inner < 0 ? clause->norm_selec : known->inner;
            known->outer = known->outer < 0 ? clause->outer_selec : known->outer;
        } else if (known && predicate_find(question.function)) {
            *known = (Estimate){question, clause->norm_selec, clause->outer_selec};
        }
    }
}

void recall_estimates(PlannerInfo *root, const RelOptInfo *table) {
    ListCell *cell;
    foreach (cell, table->joininfo) {
        RestrictInfo *clause = lfirst(cell);
        Question question;
        const Estimate *known = find_estimate(root, clause, &question);
        if (known && memcmp(&known->question, &question, sizeof question) == 0) {
            clause->norm_selec = known->inner;
            clause->outer_selec = known->outer;
        }
    }
}
