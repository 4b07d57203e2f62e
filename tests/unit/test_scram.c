/* The proofs and signatures here were worked out with Python's hashlib and hmac. */
#include "tests/unit/unit.h"

#include "proxy/login/scram.h"
#include "tests/unit/fixed_nonce.h"

#define CHALLENGE "r=" NONCE "server,s=c2FsdA==,i=2"
#define FINAL "c=biws,r=" NONCE "server,p=P5sa72A1IgW/cWZByPL9PfeI+FA7KaEyNDspHWe/Lk8="
#define VERDICT "v=fJ4at0qGiV+OwcKdW4kJS+/NM3guHkmvPrkBe87/rR0="

static struct scram *challenged(const char *password, const char *binding)
{
    struct scram *scram = scram_new(password, slice_of(binding));

    assert_null(scram_read_challenge(scram, slice_of(CHALLENGE)));
    return scram;
}

TEST(an_exchange_without_binding_proves_both_sides)
{
    struct scram *scram = challenged("IX", "");

    assert_string_equal(scram_first_message(scram).data, "n,,n=,r=" NONCE);
    assert_string_equal(scram_final_message(scram).data, FINAL);
    assert_true(scram_verify(scram, slice_of(VERDICT)));
    scram_free(scram);
}

TEST(the_proof_covers_the_channel_binding)
{
    struct scram *scram = challenged("IX", "hash");

    assert_string_equal(scram_first_message(scram).data, "p=tls-server-end-point,,n=,r=" NONCE);
    assert_string_equal(scram_final_message(scram).data,
                        "c=cD10bHMtc2VydmVyLWVuZC1wb2ludCwsaGFzaA==,r=" NONCE "server,"
                        "p=StcZExRHOAJIWTVfJboX4AqkkesOt6qfjYpwryWzhB4=");
    assert_true(scram_verify(scram, slice_of("v=SE0wZsVmdeZYMxpeQlECjr/epkmUqrsYka0hjGa6oEw=")));
    scram_free(scram);
}

TEST(a_password_is_normalised_by_saslprep)
{
    static const char *const spellings[] = {"I\u00adX", "\u2168"};

    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        struct scram *scram = challenged(spellings[i], "");

        assert_string_equal(scram_final_message(scram).data, FINAL);
        scram_free(scram);
    }
}

TEST(a_server_that_does_not_know_the_password_is_not_believed)
{
    struct scram *scram = challenged("another", "");

    assert_false(scram_verify(scram, slice_of("")));
    scram_final_message(scram);
    assert_false(scram_verify(scram, slice_of(VERDICT)));
    assert_false(scram_verify(scram, slice_of("v=")));
    scram_free(scram);
}

TEST(a_bad_challenge_is_refused)
{
    static const char *const challenges[] = {
        "",
        "r=other,s=c2FsdA==,i=2",
        "r=" NONCE "server,i=2",
        "r=" NONCE "server,s=,i=2",
        "r=" NONCE "server,s=!!!!,i=2",
        "r=" NONCE "server,s=c2FsdA==,i=0",
        "r=" NONCE "server,s=c2FsdA==,i=2x",
        "r=" NONCE "server,s=c2FsdA==,i=1000001",
        "m=extension," CHALLENGE,
    };

    for (size_t i = 0; i < COUNT_OF(challenges); i++) {
        struct scram *scram = scram_new("IX", slice_of(""));

        if (!scram_read_challenge(scram, slice_of(challenges[i])))
            fail_msg("accepted %s", challenges[i]);
        scram_free(scram);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_exchange_without_binding_proves_both_sides),
        cmocka_unit_test(the_proof_covers_the_channel_binding),
        cmocka_unit_test(a_password_is_normalised_by_saslprep),
        cmocka_unit_test(a_server_that_does_not_know_the_password_is_not_believed),
        cmocka_unit_test(a_bad_challenge_is_refused),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
