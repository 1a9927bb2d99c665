/* A variable with this prefix carries a value that whorl must store nowhere. */
#pragma once

#define SECRET_PREFIX "WHORL_ENV_"
