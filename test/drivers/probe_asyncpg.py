"""Runs a prepared statement again and again. test/e2e/drivers_test.go has the contract of all probes."""

import asyncio
import os

import asyncpg


async def probe():
    settings = {"search_path": "shop", "statement_timeout": "50000"}
    connection = await asyncpg.connect(
        os.environ["DATABASE_URL"], timeout=2, command_timeout=10, server_settings=settings
    )
    try:
        while True:
            print("ok", await connection.fetchval(os.environ["QUERY"], "asyncpg"), flush=True)
            await asyncio.sleep(0.2)
    finally:
        connection.terminate()


async def main():
    while True:
        try:
            await probe()
        except (OSError, asyncpg.PostgresError, asyncpg.InterfaceError, asyncpg.InternalClientError) as error:
            print("error", repr(error), flush=True)
            await asyncio.sleep(0.2)


asyncio.run(main())
