-- Fails the client's transaction. obstacle holds what would be lost, and why.
RAISE SQLSTATE 'DG003' USING MESSAGE = format(
    'ddlgate: rebuilding %s would make hidden rows visible: %s cannot be kept, since %s. '
    || 'Change the model so that it can be kept; or remove it yourself, first or in a pre-hook; '
    || 'or start ddlgate with --disable keep-policies', label, obstacle[1], obstacle[2]);
