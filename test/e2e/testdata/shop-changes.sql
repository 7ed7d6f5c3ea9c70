-- Each kind of change to shop.sql's tables. It can be repeated.
INSERT INTO customers (name) VALUES ('näme ' || nextval('tickets') || E' \\ '' "\n');
INSERT INTO orders (customer, total, note, tags, extra, photo, wait)
  VALUES ((SELECT max(id) FROM customers), 0.1::float8 + 0.2, '', '{"a,b",NULL}', '{"a": 1}', '\x00ff', '-1 day 2 seconds');
UPDATE orders SET total = total + 1 WHERE id % 7 = 0;
UPDATE customers SET mood = NULL WHERE id = (SELECT max(id) FROM customers);
DELETE FROM customers WHERE id = (SELECT min(id) FROM customers);
UPDATE "Odd 'schema'"."a ""table""" SET "the key" = "the key" || '!', "select" = NULL;
INSERT INTO twins VALUES ('a', 1), ('a', 1);
DELETE FROM twins WHERE ctid = (SELECT min(ctid::text)::tid FROM twins WHERE kind = 'a');
UPDATE twins SET size = size + 1 WHERE kind IS NULL;
INSERT INTO events SELECT max(day) + 1, 'more' FROM events;
UPDATE secrets SET id = id + 1;
