package shop;

import static org.junit.Assert.assertEquals;

import java.math.BigInteger;
import org.junit.Test;

public class PriceTest {
    @Test
    public void compoundInterest() {
        assertEquals(7, BigInteger.valueOf(107).pow(400_001).toString().charAt(811_755) - '0');
    }
}
