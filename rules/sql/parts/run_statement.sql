-- Runs statement, whose names must all be qualified.
@client_path
EXECUTE statement;
@own_path
