#ifndef PGKEEL_H
#define PGKEEL_H

extern void guard_commit_wait(void);
extern void guard_subscriptions(void);

#endif
