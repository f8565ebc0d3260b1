/* What the user sees of a running job, and how the user stops it. */
#ifndef SELION_CLI_FEEDBACK_H
#define SELION_CLI_FEEDBACK_H

#include <stdio.h>

#include "cli/command.h"

/* Sets the callbacks of the invocation's options, and turns SIGINT, SIGTERM and SIGHUP into a cancel. */
bool feedback_start(const Invocation *invocation, Error *error);
/* Fails once a signal has asked for a cancel. The context is not used. */
bool feedback_poll(void *context, Error *error);
/* Lets the signals end the process again. */
void feedback_restore_signals(void);
/* Clears the progress bar and gives the report its final name. */
bool feedback_finish(Error *error);
/* Clears the progress bar and removes an unfinished report. Ends the process if a signal asked for that. */
void feedback_abandon(void);

/* Prints a line for each problem that occurred. */
void print_problems(FILE *out, const uint64_t problems[SELION_PROBLEM_COUNT]);
/* Prints the rows of each table, then the problems. */
void print_outcome(FILE *out, const selion_outcome *outcome);
/* Ends a command with the outcome of its job, which is NULL after a failure. Frees it. */
bool conclude(selion_outcome *outcome, Error *error);

#endif
