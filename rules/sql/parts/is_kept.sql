-- Whether target is a view that was re-pointed, or that would have been dropped with one.
EXISTS (SELECT FROM pg_rewrite origin WHERE ev_class = target AND rulename = '_RETURN' AND @rests_on_kept)
