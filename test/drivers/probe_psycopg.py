"""Runs a prepared statement again and again. test/e2e/drivers_test.go has the contract of all probes."""

import os
import time

import psycopg

while True:
    try:
        with psycopg.connect(os.environ["DATABASE_URL"], autocommit=True) as connection:
            while True:
                row = connection.execute(os.environ["QUERY"].replace("$1", "%s"), ["psycopg"], prepare=True).fetchone()
                print("ok", row[0], flush=True)
                time.sleep(0.2)
    except psycopg.Error as error:
        print("error", repr(error), flush=True)
        time.sleep(0.2)
