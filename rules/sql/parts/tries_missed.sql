-- Ends the attempt. What follows runs after a miss, with none of the attempt's locks held.
            EXIT;
        EXCEPTION WHEN lock_not_available OR deadlock_detected THEN
            IF queued OR clock_timestamp() >= give_up THEN
                RAISE;
            END IF;
        END;
