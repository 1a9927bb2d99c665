/* A variable with this prefix carries a value that whorl must never store. */
#pragma once

#define SECRET_PREFIX "WHORL_ENV_"
