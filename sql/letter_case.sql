-- lower and upper under the built-in collations that this version of PostgreSQL has. Under
-- pg_unicode_fast, one letter may become two.
CREATE TABLE cased USING carbonlake AS
  SELECT unnest(ARRAY[U&'Stra\00DFe', U&'\0130i', U&'\039F\03A3 \03C9', U&'\00E9\044F']) AS word;
DO $$
DECLARE
  name text;
  wrong bigint;
BEGIN
  FOR name IN SELECT collname FROM pg_collation WHERE collname = 'C' OR collprovider = 'b' LOOP
    EXECUTE format(
      'SELECT count(*) FROM (
         SELECT DISTINCT lower(word COLLATE %1$I), upper(word COLLATE %1$I) FROM cased
         EXCEPT
         SELECT lower(word COLLATE %1$I), upper(word COLLATE %1$I) FROM cased) s', name) INTO wrong;
    ASSERT wrong = 0, name;
  END LOOP;
END
$$;
DROP TABLE cased;
