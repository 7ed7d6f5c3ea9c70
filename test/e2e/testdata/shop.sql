-- A schema with what a copy can get wrong. It runs on PostgreSQL 10 and later, as the database's owner.
CREATE SCHEMA "Odd 'schema'";
CREATE TYPE mood AS ENUM ('sad', 'glad');

CREATE TABLE customers (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, name text NOT NULL UNIQUE, mood mood, orders int NOT NULL DEFAULT 0);
CREATE TABLE orders (
  id serial PRIMARY KEY, customer int NOT NULL REFERENCES customers ON DELETE CASCADE,
  placed timestamptz DEFAULT now(), total float8, note text, tags text[], extra json, photo bytea, wait interval
);
CREATE INDEX ON orders (placed);
ALTER TABLE orders ALTER note SET STORAGE EXTERNAL;

-- Its effect is among the changes, so it must not fire again where they are applied.
CREATE FUNCTION count_order() RETURNS trigger LANGUAGE plpgsql AS $$
  BEGIN UPDATE public.customers SET orders = orders + 1 WHERE id = NEW.customer; RETURN NULL; END $$;
CREATE TRIGGER count_order AFTER INSERT ON orders FOR EACH ROW EXECUTE PROCEDURE count_order();

CREATE TABLE "Odd 'schema'"."a ""table""" ("the key" text NOT NULL, "select" int);
CREATE UNIQUE INDEX odd_key ON "Odd 'schema'"."a ""table""" ("the key");
ALTER TABLE "Odd 'schema'"."a ""table""" REPLICA IDENTITY USING INDEX odd_key;

CREATE TABLE twins (kind text, size int);
ALTER TABLE twins REPLICA IDENTITY FULL;

CREATE TABLE visits (id int PRIMARY KEY, day date);
ALTER TABLE visits REPLICA IDENTITY FULL;

CREATE TABLE events (day int NOT NULL, what text) PARTITION BY RANGE (day);
CREATE TABLE early_events PARTITION OF events (PRIMARY KEY (day)) FOR VALUES FROM (0) TO (100);
CREATE TABLE late_events PARTITION OF events (PRIMARY KEY (day)) FOR VALUES FROM (100) TO (1000000);

CREATE TABLE secrets (id int PRIMARY KEY, reader name);
ALTER TABLE secrets ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON secrets USING (reader = current_user);

CREATE SEQUENCE tickets;
SELECT setval('tickets', 500, false);
CREATE VIEW big_orders AS SELECT id, total FROM orders WHERE total > 100;

INSERT INTO customers (name, mood) SELECT 'customer ' || n, 'glad' FROM generate_series(1, 100) n;
INSERT INTO orders (customer, total, note) SELECT n % 100 + 1, n / 3.0, repeat(md5(n::text), 200) FROM generate_series(1, 500) n;
INSERT INTO "Odd 'schema'"."a ""table""" VALUES ('it''s', 1);
INSERT INTO twins VALUES ('a', 1), ('a', 1), (NULL, 2);
INSERT INTO events SELECT n, 'event' FROM generate_series(0, 199) n;
INSERT INTO secrets VALUES (1, 'nobody');
CREATE MATERIALIZED VIEW moods AS SELECT mood, count(*) FROM customers GROUP BY 1;
