-- Up Migration
CREATE TABLE parcels (id int PRIMARY KEY);
INSERT INTO parcels VALUES (1);

-- Down Migration
DROP TABLE parcels;
