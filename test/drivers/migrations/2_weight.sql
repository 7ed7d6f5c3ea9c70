-- Up Migration
ALTER TABLE parcels ADD weight numeric DEFAULT 2;

-- Down Migration
ALTER TABLE parcels DROP weight;
