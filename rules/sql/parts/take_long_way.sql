-- Declines a shortcut. The server's log shows this message.
RAISE SQLSTATE 'DG002' USING MESSAGE = 'ddlgate: this statement takes the long way';
