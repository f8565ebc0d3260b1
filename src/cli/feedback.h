/* What the user sees of a running job, and how the user stops it. */
#ifndef SELION_CLI_FEEDBACK_H
#define SELION_CLI_FEEDBACK_H

#include <stdio.h>

#include "cli/command.h"

/* Sets the callbacks of the invocation's options, and turns SIGINT, SIGTERM and SIGHUP into a cancel. */
bool feedback_start(const Invocation *invocation, Error *error);
/* Clears the progress bar and gives the report its final name. */
bool feedback_finish(Error *error);
/* Clears the progress bar and removes an unfinished report. Ends the process if a signal asked for that. */
void feedback_abandon(void);

/* Prints a line for each problem that occurred. */
void print_problems(FILE *out, const uint64_t problems[SELION_PROBLEM_COUNT]);
/* Prints the rows of each table, then the problems. */
void print_outcome(FILE *out, const selion_outcome *outcome);

#endif
